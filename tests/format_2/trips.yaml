# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.
format_version: 2
task: trips
method: auto
input_columns:
- input
instruction: |-
  Task Content: Send each ticket to a team.

  Input Format: A customer's message.

  Output Format: One team name.

  Operational Steps:
  1. Find the complaint.
  2. Name its team.

  Fields:
  - seats: About seats.
  - start: About start.
  - end: About end.
rules: []
answer:
  type: json
  schema:
    type: object
    properties:
      seats:
        type: number
      start:
        type: string
      end:
        type: string
    required:
    - end
    additionalProperties: false
answer_format: ''
reply_format: ''
answer_style: direct
needs_audio: false
demonstrations:
- input: I fly to San Juan from Lima, please.
  answer: '{"start": "Lima", "end": "San Juan"}'
- input: I fly to Bonn from Graz, please.
  answer: '{"start": "Graz", "end": "Bonn"}'
- input: Book 4 seats from Bonn to Cork.
  answer: '{"seats": 4, "start": "Bonn", "end": "Cork"}'
- input: Book 4 seats from New Delhi to Bonn.
  answer: '{"seats": 4, "start": "New Delhi", "end": "Bonn"}'
- input: Get me to Oslo with 2 seats!
  answer: '{"seats": 2, "end": "Oslo"}'
- input: Get me to San Juan with 4 seats!
  answer: '{"seats": 4, "end": "San Juan"}'
- input: I fly to Graz from New Delhi, please.
  answer: '{"start": "New Delhi", "end": "Graz"}'
- input: Book 3 seats from New Delhi to San Juan.
  answer: '{"seats": 3, "start": "New Delhi", "end": "San Juan"}'
- input: Get me to Graz with 3 seats!
  answer: '{"seats": 3, "end": "Graz"}'
- input: I fly to Graz from Lima, please.
  answer: '{"start": "Lima", "end": "Graz"}'
- input: Book 4 seats from Cork to New Delhi.
  answer: '{"seats": 4, "start": "Cork", "end": "New Delhi"}'
- input: Get me to Oslo with 6 seats!
  answer: '{"seats": 6, "end": "Oslo"}'
- input: Book 2 seats from Lima to Oslo.
  answer: '{"seats": 2, "start": "Lima", "end": "Oslo"}'
- input: Book 3 seats from Graz to Oslo.
  answer: '{"seats": 3, "start": "Graz", "end": "Oslo"}'
- input: Book 3 seats from San Juan to New Delhi.
  answer: '{"seats": 3, "start": "San Juan", "end": "New Delhi"}'
- input: Get me to New Delhi with 3 seats!
  answer: '{"seats": 3, "end": "New Delhi"}'
- input: Book 6 seats from Bonn to Lima.
  answer: '{"seats": 6, "start": "Bonn", "end": "Lima"}'
- input: Get me to Oslo with 4 seats!
  answer: '{"seats": 4, "end": "Oslo"}'
- input: Get me to Oslo with 3 seats!
  answer: '{"seats": 3, "end": "Oslo"}'
- input: Get me to New Delhi with 6 seats!
  answer: '{"seats": 6, "end": "New Delhi"}'
- input: Book 4 seats from San Juan to Graz.
  answer: '{"seats": 4, "start": "San Juan", "end": "Graz"}'
- input: Get me to Cork with 3 seats!
  answer: '{"seats": 3, "end": "Cork"}'
- input: I fly to Bonn from Cork, please.
  answer: '{"start": "Cork", "end": "Bonn"}'
- input: Get me to Cork with 2 seats!
  answer: '{"seats": 2, "end": "Cork"}'
- input: Book 4 seats from Cork to Graz.
  answer: '{"seats": 4, "start": "Cork", "end": "Graz"}'
- input: I fly to Bonn from Lima, please.
  answer: '{"start": "Lima", "end": "Bonn"}'
- input: Get me to New Delhi with 5 seats!
  answer: '{"seats": 5, "end": "New Delhi"}'
- input: Book 2 seats from Bonn to New Delhi.
  answer: '{"seats": 2, "start": "Bonn", "end": "New Delhi"}'
- input: Book 5 seats from Oslo to Graz.
  answer: '{"seats": 5, "start": "Oslo", "end": "Graz"}'
- input: I fly to New Delhi from Oslo, please.
  answer: '{"start": "Oslo", "end": "New Delhi"}'
- input: Book 2 seats from Lima to San Juan.
  answer: '{"seats": 2, "start": "Lima", "end": "San Juan"}'
- input: Book 6 seats from New Delhi to Lima.
  answer: '{"seats": 6, "start": "New Delhi", "end": "Lima"}'
- input: Book 2 seats from Oslo to New Delhi.
  answer: '{"seats": 2, "start": "Oslo", "end": "New Delhi"}'
- input: Book 2 seats from Bonn to Oslo.
  answer: '{"seats": 2, "start": "Bonn", "end": "Oslo"}'
- input: I fly to Oslo from San Juan, please.
  answer: '{"start": "San Juan", "end": "Oslo"}'
- input: Get me to Lima with 2 seats!
  answer: '{"seats": 2, "end": "Lima"}'
- input: Get me to Cork with 5 seats!
  answer: '{"seats": 5, "end": "Cork"}'
- input: Book 3 seats from Graz to New Delhi.
  answer: '{"seats": 3, "start": "Graz", "end": "New Delhi"}'
- input: Book 3 seats from New Delhi to Graz.
  answer: '{"seats": 3, "start": "New Delhi", "end": "Graz"}'
- input: I fly to New Delhi from Lima, please.
  answer: '{"start": "Lima", "end": "New Delhi"}'
- input: Get me to San Juan with 2 seats!
  answer: '{"seats": 2, "end": "San Juan"}'
- input: Book 5 seats from Cork to Bonn.
  answer: '{"seats": 5, "start": "Cork", "end": "Bonn"}'
- input: Book 5 seats from New Delhi to Bonn.
  answer: '{"seats": 5, "start": "New Delhi", "end": "Bonn"}'
- input: Get me to Graz with 2 seats!
  answer: '{"seats": 2, "end": "Graz"}'
- input: Book 6 seats from Oslo to Lima.
  answer: '{"seats": 6, "start": "Oslo", "end": "Lima"}'
- input: I fly to Oslo from Bonn, please.
  answer: '{"start": "Bonn", "end": "Oslo"}'
- input: Get me to Bonn with 3 seats!
  answer: '{"seats": 3, "end": "Bonn"}'
- input: I fly to Cork from Oslo, please.
  answer: '{"start": "Oslo", "end": "Cork"}'
- input: Book 4 seats from Lima to Bonn.
  answer: '{"seats": 4, "start": "Lima", "end": "Bonn"}'
- input: I fly to Lima from Oslo, please.
  answer: '{"start": "Oslo", "end": "Lima"}'
- input: I fly to Lima from Graz, please.
  answer: '{"start": "Graz", "end": "Lima"}'
- input: I fly to Bonn from Oslo, please.
  answer: '{"start": "Oslo", "end": "Bonn"}'
- input: I fly to San Juan from Graz, please.
  answer: '{"start": "Graz", "end": "San Juan"}'
- input: I fly to New Delhi from San Juan, please.
  answer: '{"start": "San Juan", "end": "New Delhi"}'
- input: I fly to Cork from Graz, please.
  answer: '{"start": "Graz", "end": "Cork"}'
- input: I fly to San Juan from Cork, please.
  answer: '{"start": "Cork", "end": "San Juan"}'
- input: Get me to San Juan with 3 seats!
  answer: '{"seats": 3, "end": "San Juan"}'
- input: Book 6 seats from Cork to San Juan.
  answer: '{"seats": 6, "start": "Cork", "end": "San Juan"}'
- input: Get me to New Delhi with 2 seats!
  answer: '{"seats": 2, "end": "New Delhi"}'
- input: Book 2 seats from Graz to Cork.
  answer: '{"seats": 2, "start": "Graz", "end": "Cork"}'
- input: I fly to Lima from New Delhi, please.
  answer: '{"start": "New Delhi", "end": "Lima"}'
bank:
  nearest: 0
  embeddings: none
  without_call:
    lead: 0.8673
    nearness: 0.5353
    share: 0.951
    accuracy: 1.0
    measured_on: a6b33dc2f025
doubt:
  review_below: 0.8
  unlike_below: 0.5334
  model: openai:gpt-6-luna
  items: 16
  plain:
    base: 3.441
    dispute: -2.996
    nearness: 1.5
    invented_values: -2.0
    misplaced_words: -1.376
  without_call:
    base: 0.713
    dispute: -2.997
    nearness: 1.491
    lead: 4.022
    invented_values: -2.0
    misplaced_words: -1.291
learned:
  model: openai:gpt-6-luna
  examples: 61
  learned_from: [1, 2, 3, 4, 5, 6, 7, 8, 9]
  passed: [1, 2, 3, 4, 5, 6, 7, 8, 9]
  not_passed: []
  contains: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50,
    51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61]
  fallbacks: []
  check:
    items: 16
    held_out: true
    scores:
      learned: 16
      nearest: 16
      nearest-alone: 16
      many: 16
    answered:
      learned: 16
      nearest: 16
      nearest-alone: 16
      many: 16
    chosen: many
  notes: []
  usage:
    calls: 76
    input_tokens: 7600
    output_tokens: 1520
    audio_tokens: 0
    cost: 0.001520000000000002
    unpriced_calls: 0
    cached_tokens: 0
  fingerprint: 9fa8ae91edd4e7c2
  digest: a6b33dc2f025
examples: []
# As learned: 15b63b999c7e
