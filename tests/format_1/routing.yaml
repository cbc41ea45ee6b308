# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.
format_version: 1
task: ticket routing
method: induct-learn
instruction: |-
  Task Content: Send each ticket to a team.

  Input Format: A customer's message.

  Output Format: One team name.

  Operational Steps:
  1. Find the complaint.
  2. Name its team.
answer_format: 'The answer is exactly one of: billing, shipping, technical.'
labels:
- billing
- shipping
- technical
reply_format: 'Reason about the input in two or three short sentences, or more only if it is hard: give
  the facts first and the conclusion last. End with "Final answer:" and the answer.'
answer_style: line
needs_audio: false
demonstrations:
- input: I was charged twice
  reasoning: Thought it over.
  answer: billing
- input: The app crashes on start
  reasoning: Thought it over.
  answer: technical
- input: Where is my parcel?
  reasoning: Thought it over.
  answer: shipping
learned:
  model: openai:gpt-6-luna
  examples: 9
  learned_from: [1, 2, 3, 4, 5, 6, 7, 8, 9]
  passed: [1, 2, 3, 4, 5, 6, 7, 8, 9]
  not_passed: []
  contains: [1, 2, 3]
  fallbacks: []
  check:
    items: 5
    held_out: false
    scores:
      learned: 5
      instruction-with-examples: 5
      few-shot: 5
    chosen: learned
  notes: []
  usage:
    calls: 25
    input_tokens: 2500
    output_tokens: 500
    audio_tokens: 0
    cost: 0.0005
    unpriced_calls: 0
  fingerprint: 10bd2de34c3458a6
