"""Finding the inputs that the examples alone label as reliably as the model does."""

import random

from langgraph.runtime import Runtime

from induct_learn.core.bank import vote
from induct_learn.core.bank.index import index_of
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Selecting

MOST_TRIALS = 1000


def measure_the_vote(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    """Each example is voted on by the others. It costs no call."""
    context = runtime.context
    results = {one["number"]: one["credit"] == 1 for one in state["results"][state["winner"]]}
    if context.answer.type != "label" or context.settings.bank == "no" or not results:
        return {}
    numbers = context.all_numbers
    examples = context.examples(numbers)
    index, labels = (
        index_of([one.input for one in examples], context.embeddings),
        [one.answer for one in examples],
    )
    drawn = random.Random(0).sample(range(len(numbers)), min(MOST_TRIALS, len(numbers)))
    places = sorted({*drawn, *map(numbers.index, results)})
    trials = []
    for start in range(0, len(places), 100):  # in parts, to bound the memory
        part = places[start : start + 100]
        for place, neighbours in zip(part, index.search_own(part), strict=True):
            voted = vote.vote(neighbours, labels)
            is_right = voted.label in (labels[place], *examples[place].also_accepted)
            trials.append(vote.Trial(voted, is_right, results.get(numbers[place])))
    if not (trusted := vote.reliable(trials)):
        return {}
    return {
        "without_call": {
            "lead": round(trusted[-1].vote.lead, 4),
            "nearness": round(vote.least_nearness(trusted), 4),
            "share": round(len(trusted) / len(trials), 3),
            "accuracy": round(sum(one.is_right for one in trusted) / len(trusted), 3),
        }
    }
