"""Canned replies for the loopback provider, keyed by what a request asks for."""

import csv
import json
import re

MODEL = "openai:gpt-6-luna"
TASK = "ticket routing"
EXAMPLES = {
    "I was charged twice": "billing",
    "The app crashes on start": "technical",
    "Where is my parcel?": "shipping",
    "Please resend the invoice": "billing",
    "Uploads hang at ninety percent": "technical",
    "The box arrived crushed": "shipping",
    "My coupon was not applied": "billing",
    "Search shows a blank page": "technical",
    "Can you deliver on Sunday?": "shipping",
}
PAIRS = list(EXAMPLES.items())
INSTRUCTION = """Task Content: Send each ticket to a team.

Input Format: A customer's message.

Output Format: One team name.

Operational Steps:
1. Find the complaint.
2. Name its team."""

GUIDELINE = {
    "Goal": "Send each ticket to a team.",
    "Meanings": ["billing: money.", "shipping: parcels.", "technical: the app."],
    "Rules In Order": ["Find the complaint.", "Name its team."],
}


def kind_of(request):
    """One of the kinds below, or practice or answer. Any other request fails the test."""
    for kind, sign in {
        "guideline": '"Rules In Order"',
        "induction": '"Task Content": one sentence',
        "section": "do not repeat any example",
        "strategy": "Give the approach only",
        "discover": "ways of reasoning",
        "judge": "<candidate>",
        "notes": "cannot be confused with the others",
        "rules": 'whose key "Rules"',
        "conflicts": 'whose key "Conflicts"',
    }.items():
        if sign in request.last:
            return kind
    if re.match(r"[0-9a-f]{8}\b", request.last) and len(request.texts) == 1:
        return "timing"
    assert request.texts[0].startswith("Task: "), "no script for this request"
    return "practice" if request.question.startswith("Input:") else "answer"


class Scripted:
    """A model that knows `answers`. A keyword such as `practice=fn` replaces one kind of reply."""

    def __init__(self, answers=EXAMPLES, **replies):
        self.answers = answers
        self.replies = replies

    def __call__(self, request):
        kind = kind_of(request)
        reply = self.replies.get(kind, getattr(self, kind))
        return reply(request) if callable(reply) else reply

    induction = INSTRUCTION
    guideline = json.dumps(GUIDELINE)
    section = "Look at what the customer needs."
    strategy = "Find the complaint, then its team."
    discover = "1. Find the complaint.\n2. Name its team."
    judge = timing = "no"
    rules = '{"Rules": []}'
    conflicts = '{"Conflicts": []}'

    def notes(self, request):
        names = re.findall(r"^(\S+):\n- ", request.last, re.M)
        return json.dumps({f"meaning of {name}": f"About {name}." for name in names})

    def truth(self, request):
        return self.answers[max((key for key in self.answers if key in request.question), key=len)]

    def answer(self, request, given=None):
        given = given or self.truth(request)
        if "JSON object, the reasoning first" in request.texts[0]:
            return json.dumps({"reasoning": "Thought it over.", "answer": as_value(given)})
        if 'JSON object: {"answer"' in request.texts[0]:
            return json.dumps({"answer": as_value(given)})
        return (
            f"Thought it over.\nFinal answer: {given}" if "Final answer:" in request.text else given
        )

    practice = answer


def as_value(answer):
    return json.loads(answer) if answer.startswith(('{"', '["')) else answer


def write_csv(path, rows=PAIRS, header=("input", "output")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path
