"""Sentences that close a reply, each with the label that it settles on, if any."""

CLOSINGS = [
    ('The appropriate category for this input would be "technical".', "technical"),
    ('It can be filed as "Billing" since it is about a card or a refund.', "billing"),
    ('The input "It is not here" belongs under "shipping".', "shipping"),
    ('The answer is "billing" as it is the closest.', "billing"),
    ('It would not be "billing".', None),
    ('It could be "billing" or "shipping".', None),
    ('It is closer to delivery than to "billing".', None),
    ('One might think of it as "billing", but that is wrong.', None),
    ('It mentions the word "billing".', None),
]
