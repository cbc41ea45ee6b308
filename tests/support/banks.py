"""120 tickets for a race or a bank, and scripted models that answer them."""

from scripted import TASK, Scripted

from induct_learn import Prompt

TOPICS = {
    "billing": ["invoice", "refund", "coupon", "receipt"],
    "shipping": ["parcel", "courier", "delivery", "package"],
    "technical": ["login", "upload", "browser", "password"],
}
FRAMES = ["My %s is wrong.", "Where is the %s?", "Help with a %s!", "No %s again.", "About %s, hi."]
FRAMES += ["The %s upsets me.", "Still that %s...", "Fix this %s.", "Bad %s today.", "One odd %s."]
ROWS = {frame % word: team for team, words in TOPICS.items() for word in words for frame in FRAMES}
NEW = {"Something about my courier": "shipping", "Zebra crossing?": "technical"}
RIGHT = Scripted(ROWS | NEW)
SMALL = {"guideline": "Hm."}  # the replies of a model that cannot write a guideline


def kind_shown(request):
    if "reasoning first" in request.texts[0]:
        return "learned"
    if len(request.turns) < 12:
        return "instruction-with-examples"
    return "many" if len(request.turns) > 60 else "nearest"


def wrong(request):
    return RIGHT.answer(request, "shipping" if RIGHT.truth(request) == "billing" else "billing")


def good_only_with(kind, **replies):
    def answer(request):
        return RIGHT.answer(request) if kind_shown(request) == kind else wrong(request)

    return Scripted(ROWS | NEW, answer=answer, **replies)


def banked(**changes):
    examples = [{"input": text, "answer": team} for text, team in ROWS.items()]
    answer = {"type": "label", "labels": list(TOPICS)}
    return Prompt(**{"task": TASK, "answer": answer, "examples": examples} | changes)
