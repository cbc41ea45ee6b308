# Every later release must open this file as it is.
format_version: 1
task: routing
method: induct-learn
instruction: |-
  Pick a team.
  Be brief.
answer_format: 'One of: a, b.'
labels:
- a
- b
reply_format: Think, then answer.
answer_style: line
needs_audio: false
demonstrations:
- input: first
  reasoning: Because.
  answer: '007'
- input: second
  answer: 'No'
learned:
  model: openai:gpt-6-luna
  answer_model: google_genai:gemini-3.8-flash
  transcriber: local:openai/whisper-base
  examples: 9
  learned_from: [1, 2, 3]
  passed: [1]
  not_passed: [2, 3]
  contains: [1, 2]
  fallbacks:
  - plain-examples
  check:
    items: 5
    held_out: false
    scores:
      learned: 4
      instruction-with-examples: 4
      few-shot: 3
    chosen: learned
  notes:
  - A note.
  usage:
    calls: 25
    input_tokens: 2500
    output_tokens: 500
    audio_tokens: 0
    cost: 0.001
    unpriced_calls: 0
  fingerprint: 0123456789abcdef
