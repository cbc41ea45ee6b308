# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.
format_version: 1
task: bookings
method: induct-learn
instruction: |-
  Task Content: Send each ticket to a team.

  Input Format: A customer's message.

  Output Format: One team name.

  Operational Steps:
  1. Find the complaint.
  2. Name its team.
answer_format: 'Write the answer as a JSON object in this shape: {"name": ..., "guests": ...}'
labels: []
reply_format: 'Reason about the input in two or three short sentences, or more only if it is hard: give
  the facts first and the conclusion last. End with "Final answer:" and the answer.'
answer_style: line
needs_audio: false
demonstrations:
- input: Table for 1, name Ana
  reasoning: Thought it over.
  answer: '{"name": "Ana", "guests": 1}'
- input: Table for 2, name Bo
  reasoning: Thought it over.
  answer: '{"name": "Bo", "guests": 2}'
- input: Table for 3, name Cy
  reasoning: Thought it over.
  answer: '{"name": "Cy", "guests": 3}'
learned:
  model: openai:gpt-6-luna
  examples: 4
  learned_from: [1, 2, 3, 4]
  passed: [1, 2, 3, 4]
  not_passed: []
  contains: [1, 2, 3]
  fallbacks: []
  notes: []
  usage:
    calls: 5
    input_tokens: 500
    output_tokens: 100
    audio_tokens: 0
    cost: 0.0001
    unpriced_calls: 0
  fingerprint: a419cc31986b6c76
