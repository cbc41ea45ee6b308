# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.
format_version: 1
task: sums
method: few-shot
instruction: ''
answer_format: The answer is a number.
labels: []
reply_format: Reply with the answer alone.
answer_style: bare
needs_audio: false
demonstrations:
- input: 1 plus 1
  answer: '2'
- input: 2 plus 2
  answer: '4'
- input: 3 plus 3
  answer: '6'
learned:
  model: openai:gpt-6-luna
  examples: 5
  learned_from: []
  passed: []
  not_passed: []
  contains: [1, 2, 3]
  fallbacks: []
  notes: []
  usage:
    calls: 0
    input_tokens: 0
    output_tokens: 0
    audio_tokens: 0
    cost: 0.0
    unpriced_calls: 0
  fingerprint: d96a8444b56dbe7e
