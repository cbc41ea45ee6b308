"""The check against few-shot: the learned prompt is kept unless something plainer clearly wins."""

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.models.model import Model
from induct_learn.core.models.steps import Call, Step
from induct_learn.core.settings import Settings
from induct_learn.core.usage import Usage
from induct_learn.nodes.answer_verification import verify
from induct_learn.nodes.assemble_prompt import candidate_prompt
from induct_learn.nodes.inference import as_data
from induct_learn.nodes.pick_demonstrations import plain_examples
from induct_learn.nodes.state import Item, Shown, State, example_of, plan_of
from induct_learn.prompts.record import Candidate, Check

MARGIN = 2  # one example's lead is noise
CALLS_WITHOUT_FALLBACKS = 25
CALLS_WITH_FALLBACKS = 45
EXAMPLES_IN_STATED_BUDGET = 9
MOST_SPARES = 12
ENOUGH_ITEMS = 6


def check_against_few_shot(state: State, settings: Settings) -> Step[State]:
    model = Model(settings.answer_model or settings.model, settings)
    items = check_items(state, settings)
    examples = [example_of(item, state) for item in items]
    prompts = {
        name: candidate_prompt(state, name, shown_by(name, state, settings))
        for name in candidates(state)
    }
    trials = [(name, example) for name in prompts for example in examples]
    # That order suits prompt caches, but a limit on cost would cut off only the last candidate.
    if settings.open_budget().max_cost is not None:
        trials = [(name, example) for example in examples for name in prompts]
    replies = yield [Call(model, prompts[name].request(one), optional=True) for name, one in trials]
    tried = list(zip(trials, replies, strict=True))
    pairs = [(as_data(prompts[name].read(reply, one)), one) for (name, one), reply in tried]
    marks = yield from verify(pairs, settings)

    verdicts: dict[Candidate, list[Verdict]] = {name: [] for name in prompts}
    for ((name, _), reply), mark in zip(tried, marks, strict=True):
        rejected = reply.failed and not reply.fault  # the prompt is to blame: too long, for one
        verdicts[name].append("unanswered" if rejected else mark)
    problem = next((reply.problem for reply in replies if reply.failed), None)

    # An outage must not pass for a weak prompt.
    fair = [at for at in range(len(items)) if all(v[at] != "failed" for v in verdicts.values())]
    scores = {name: sum(v[at] == "correct" for at in fair) for name, v in verdicts.items()}
    held_out = all(items[at] in state["spares"] for at in fair)
    check = Check(items=len(fair), held_out=held_out, scores=scores, chosen=_winner(scores))
    notes = [f"Calls of the check failed: {problem.partition(' (')[0]}"] if problem else []
    if fair and not any(scores.values()):
        notes.append("No candidate got any answer right, so do not rely on this prompt.")
    decides = len(fair) >= MARGIN
    return {"check": check.model_dump() if decides else None, "notes": state["notes"] + notes}


def use_plainer_prompt(state: State, settings: Settings) -> State:
    name: Candidate = state["check"]["chosen"] if state["check"] else "few-shot"
    return {"shown": shown_by(name, state, settings), "fallbacks": [*state["fallbacks"], name]}


def candidates(state: State) -> list[Candidate]:
    if any(one["reasoning"] for one in state["shown"]):
        return ["learned", "instruction-with-examples", "few-shot"]
    return ["learned", "few-shot"]


def shown_by(name: Candidate, state: State, settings: Settings) -> list[Shown]:
    if name == "learned":
        return state["shown"]
    # The same examples for every candidate leave the most to check on.
    same: list[Shown] = [{"item": one["item"], "reasoning": ""} for one in state["shown"]]
    return same or plain_examples(state, settings.k)


def check_items(state: State, settings: Settings) -> list[Item]:
    shown = [one["item"] for one in shown_by("few-shot", state, settings)]
    spares = [item for item in state["spares"] if item not in shown][:MOST_SPARES]
    seen = [item for item in state["chosen"] if item not in shown]
    if not shown or (plan_of(state)["method"] == "audio-induct" and not spares):
        return []
    # One or two spares could never show a clear lead, so seen examples make up the number.
    items = spares + seen[: max(0, ENOUGH_ITEMS - len(spares))]

    spent = Usage(**state["usage"])
    cap = CALLS_WITH_FALLBACKS if state["fallbacks"] else CALLS_WITHOUT_FALLBACKS
    count = len(candidates(state))
    allowed = settings.open_budget(spent).calls_left / (2 if settings.judge else 1)
    if (
        not state["spares"]
        and len(state["chosen"]) <= EXAMPLES_IN_STATED_BUDGET
        and not settings.judge
    ):
        allowed = min(allowed, cap - spent.calls)
    affordable = items[: int(min(allowed, count * len(items)) // count)]
    return affordable if len(affordable) >= MARGIN else []


def _winner(scores: dict[Candidate, int]) -> Candidate:
    best = max(scores, key=lambda name: scores[name])
    return best if scores[best] - scores["learned"] >= MARGIN else "learned"
