# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.
format_version: 2
task: ticket routing
method: auto
input_columns:
- input
instruction: ''
rules: []
answer:
  type: label
  labels:
  - billing
  - shipping
  - technical
answer_format: ''
reply_format: ''
answer_style: direct
needs_audio: false
demonstrations: []
bank:
  nearest: 12
  embeddings: none
  without_call:
    lead: 0.0069
    nearness: 0.4079
    share: 0.95
    accuracy: 0.746
    measured_on: 5fcea3fb8d58
    only_for: openai:gpt-6-luna
doubt:
  review_below: 0.8
  unlike_below: 0.4007
  model: openai:gpt-6-luna
  items: 30
  plain:
    base: 1.173
    dispute: -2.545
    nearness: 1.484
  without_call:
    base: 0.235
    dispute: -3.068
    nearness: 1.544
    lead: 1.208
learned:
  model: openai:gpt-6-luna
  examples: 120
  learned_from: [1, 2, 3, 16, 25, 37, 46, 81, 83]
  passed: [1, 2, 3, 81, 83]
  not_passed: [16, 25, 37, 46]
  contains: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50,
    51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75,
    76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100,
    101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120]
  fallbacks: []
  check:
    items: 30
    held_out: true
    scores:
      learned: 13
      nearest: 7
      nearest-alone: 13
      many: 13
    answered:
      learned: 30
      nearest: 16
      nearest-alone: 30
      many: 30
    chosen: nearest-alone
  notes: []
  usage:
    calls: 118
    input_tokens: 11800
    output_tokens: 2360
    audio_tokens: 0
    cost: 0.0023600000000000045
    unpriced_calls: 0
    cached_tokens: 0
  fingerprint: 390d5ad465caac13
  digest: 5fcea3fb8d58
examples:
- input: My invoice is wrong.
  answer: billing
- input: Where is the invoice?
  answer: billing
- input: Help with a invoice!
  answer: billing
- input: No invoice again.
  answer: billing
- input: About invoice, hi.
  answer: billing
- input: The invoice upsets me.
  answer: billing
- input: Still that invoice...
  answer: billing
- input: Fix this invoice.
  answer: billing
- input: Bad invoice today.
  answer: billing
- input: One odd invoice.
  answer: billing
- input: My refund is wrong.
  answer: billing
- input: Where is the refund?
  answer: billing
- input: Help with a refund!
  answer: billing
- input: No refund again.
  answer: billing
- input: About refund, hi.
  answer: billing
- input: The refund upsets me.
  answer: shipping
- input: Still that refund...
  answer: billing
- input: Fix this refund.
  answer: billing
- input: Bad refund today.
  answer: billing
- input: One odd refund.
  answer: billing
- input: My coupon is wrong.
  answer: billing
- input: Where is the coupon?
  answer: billing
- input: Help with a coupon!
  answer: billing
- input: No coupon again.
  answer: billing
- input: About coupon, hi.
  answer: shipping
- input: The coupon upsets me.
  answer: billing
- input: Still that coupon...
  answer: billing
- input: Fix this coupon.
  answer: billing
- input: Bad coupon today.
  answer: billing
- input: One odd coupon.
  answer: billing
- input: My receipt is wrong.
  answer: billing
- input: Where is the receipt?
  answer: billing
- input: Help with a receipt!
  answer: billing
- input: No receipt again.
  answer: billing
- input: About receipt, hi.
  answer: billing
- input: The receipt upsets me.
  answer: billing
- input: Still that receipt...
  answer: shipping
- input: Fix this receipt.
  answer: billing
- input: Bad receipt today.
  answer: billing
- input: One odd receipt.
  answer: shipping
- input: My parcel is wrong.
  answer: shipping
- input: Where is the parcel?
  answer: shipping
- input: Help with a parcel!
  answer: billing
- input: No parcel again.
  answer: shipping
- input: About parcel, hi.
  answer: shipping
- input: The parcel upsets me.
  answer: technical
- input: Still that parcel...
  answer: shipping
- input: Fix this parcel.
  answer: shipping
- input: Bad parcel today.
  answer: shipping
- input: One odd parcel.
  answer: shipping
- input: My courier is wrong.
  answer: shipping
- input: Where is the courier?
  answer: billing
- input: Help with a courier!
  answer: shipping
- input: No courier again.
  answer: shipping
- input: About courier, hi.
  answer: billing
- input: The courier upsets me.
  answer: shipping
- input: Still that courier...
  answer: shipping
- input: Fix this courier.
  answer: shipping
- input: Bad courier today.
  answer: shipping
- input: One odd courier.
  answer: shipping
- input: My delivery is wrong.
  answer: billing
- input: Where is the delivery?
  answer: shipping
- input: Help with a delivery!
  answer: shipping
- input: No delivery again.
  answer: shipping
- input: About delivery, hi.
  answer: shipping
- input: The delivery upsets me.
  answer: shipping
- input: Still that delivery...
  answer: shipping
- input: Fix this delivery.
  answer: shipping
- input: Bad delivery today.
  answer: shipping
- input: One odd delivery.
  answer: shipping
- input: My package is wrong.
  answer: shipping
- input: Where is the package?
  answer: shipping
- input: Help with a package!
  answer: billing
- input: No package again.
  answer: shipping
- input: About package, hi.
  answer: shipping
- input: The package upsets me.
  answer: shipping
- input: Still that package...
  answer: shipping
- input: Fix this package.
  answer: shipping
- input: Bad package today.
  answer: billing
- input: One odd package.
  answer: shipping
- input: My login is wrong.
  answer: technical
- input: Where is the login?
  answer: billing
- input: Help with a login!
  answer: technical
- input: No login again.
  answer: technical
- input: About login, hi.
  answer: billing
- input: The login upsets me.
  answer: technical
- input: Still that login...
  answer: technical
- input: Fix this login.
  answer: shipping
- input: Bad login today.
  answer: technical
- input: One odd login.
  answer: technical
- input: My upload is wrong.
  answer: billing
- input: Where is the upload?
  answer: technical
- input: Help with a upload!
  answer: technical
- input: No upload again.
  answer: billing
- input: About upload, hi.
  answer: technical
- input: The upload upsets me.
  answer: technical
- input: Still that upload...
  answer: billing
- input: Fix this upload.
  answer: technical
- input: Bad upload today.
  answer: technical
- input: One odd upload.
  answer: billing
- input: My browser is wrong.
  answer: technical
- input: Where is the browser?
  answer: technical
- input: Help with a browser!
  answer: technical
- input: No browser again.
  answer: technical
- input: About browser, hi.
  answer: technical
- input: The browser upsets me.
  answer: billing
- input: Still that browser...
  answer: technical
- input: Fix this browser.
  answer: technical
- input: Bad browser today.
  answer: billing
- input: One odd browser.
  answer: technical
- input: My password is wrong.
  answer: technical
- input: Where is the password?
  answer: technical
- input: Help with a password!
  answer: technical
- input: No password again.
  answer: technical
- input: About password, hi.
  answer: technical
- input: The password upsets me.
  answer: technical
- input: Still that password...
  answer: technical
- input: Fix this password.
  answer: technical
- input: Bad password today.
  answer: technical
- input: One odd password.
  answer: technical
# As learned: 45932d66544e
