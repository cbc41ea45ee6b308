"""The prompts that a draft can become. A candidate is a Prompt with a name."""

import random
from dataclasses import replace
from itertools import accumulate
from statistics import mean

from induct_learn.core.answers import answer_set
from induct_learn.core.example import Example, kinds_in
from induct_learn.core.message import CHARACTERS_PER_TOKEN, estimate_tokens, user
from induct_learn.core.methods import Reasoning
from induct_learn.nodes.context import Context
from induct_learn.nodes.pick_demonstrations import plain_examples
from induct_learn.nodes.state import Draft, Shown
from induct_learn.prompts.describe import describe
from induct_learn.prompts.doubt import Doubt
from induct_learn.prompts.fields import NEAREST, BankUse, answer_json
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.templates import fill, media_words

MANY_TOKENS = 10_000
SHORTEST_CACHED = 1024
CACHED_PRICE = 0.1
OUTPUT_PRICE = 5


def candidates(draft: Draft, context: Context, final: bool = False) -> dict[str, Prompt]:
    """Only a `final` one holds the examples that were kept back to score it."""
    found = {"learned": learned_prompt(context, draft["induced"], draft["shown"])}
    if context.lesson["held_out"]:
        return _racers(found["learned"], draft, context, final)
    if context.lesson["is_auto"] and context.answers:
        plain = shown_plainly(draft, context)
        if any(one["reasoning"] for one in draft["shown"]):
            found["instruction-with-examples"] = _prompt(context, draft["induced"], "none", plain)
        found["few-shot"] = _prompt(context, "", "none", plain).but(method="few-shot")
    return found


def _racers(learned: Prompt, draft: Draft, context: Context, final: bool) -> dict[str, Prompt]:
    """They differ in kind: reasoning, the nearest examples, or many that never vary."""
    bare = _prompt(context, "", "none", []).but(method="auto")
    told = _described(bare.but(instruction=draft["induced"]), draft["descriptions"])
    found = {"learned": _described(learned, draft["descriptions"])} if draft["shown"] else {}
    if context.settings.bank == "no":
        plain = _prompt(context, "", "none", plain_examples(context)).but(method="few-shot")
        found["instruction-with-examples"] = told.but(demonstrations=plain.demonstrations)
        found["few-shot"] = plain
    else:
        examples = context.examples(context.all_numbers if final else context.numbers)
        found["nearest"] = with_bank(told, examples, context)
        found["nearest-alone"] = with_bank(bare, examples, context)
        later = context.examples(context.lesson["held_out"]) if final and draft["all_fit"] else []
        # An instruction that got nothing right in practice would only argue with the examples.
        lead_in = told if draft["shown"] else bare
        found["many"] = lead_in.but(demonstrations=_many(context.examples(context.numbers), later))
    if not draft["induced"]:
        found.pop("nearest-alone" if "nearest" in found else "instruction-with-examples")
    doubt = Doubt(model=context.answerer.model.name)  # not yet measured
    return {name: prompt.but(rules=draft["rules"], doubt=doubt) for name, prompt in found.items()}


def with_bank(
    prompt: Prompt, examples: list[Example], context: Context, nearest: bool = True
) -> Prompt:
    shown = {one.input for one in prompt.demonstrations}
    use = BankUse(nearest=NEAREST if nearest else 0, embeddings=context.lesson["embeddings"])
    kept = [replace(one, also_accepted=()) for one in examples if one.input not in shown]
    return prompt.but(bank=use, examples=kept)


def tokens_to_pay(prompt: Prompt) -> float:
    """For one answer, as input tokens. A cached prefix costs a tenth, and output several times."""
    fixed = estimate_tokens(prompt.messages())
    sample = prompt.examples[:200]
    varying = estimate_tokens([user(one.input, one.answer) for one in sample]) / max(len(sample), 1)
    reasoning = mean(
        len(one.reasoning) / CHARACTERS_PER_TOKEN for one in prompt.demonstrations or [Example()]
    )
    cached = CACHED_PRICE if fixed >= SHORTEST_CACHED else 1
    return fixed * cached + prompt.bank.nearest * varying + OUTPUT_PRICE * reasoning


def _many(examples: list[Example], later: list[Example]) -> list[Example]:
    """As many as the budget holds, covering the answers. The `later` ones only add to the rest."""
    mixed = random.Random(0).sample(examples, len(examples))
    mixed = answer_set.covering(mixed, lambda one: one.output) + later
    sizes = (estimate_tokens([user(one.input), user(one.answer)]) for one in mixed)
    fitting = max(1, sum(total <= MANY_TOKENS for total in accumulate(sizes)))
    return [replace(one, also_accepted=()) for one in mixed[:fitting]]


def _described(prompt: Prompt, descriptions: dict[str, str]) -> Prompt:
    if not descriptions:
        return prompt
    if prompt.labels:
        fields = answer_json(prompt.answer)
        described = fields | {"descriptions": descriptions | fields.get("descriptions", {})}
        return prompt.but(answer=type(prompt.answer).model_validate(described))
    lines = "".join(f"\n- {name}: {line}" for name, line in descriptions.items())
    return prompt.but(instruction=f"{prompt.instruction}\n\nFields:{lines}")


def shown_plainly(draft: Draft, context: Context) -> list[Shown]:
    # The same examples for every candidate leave the most to check on.
    same = [Shown(number=one["number"], reasoning="") for one in draft["shown"]]
    return same + plain_examples(context, beside=same)


def learned_prompt(context: Context, instruction: str, shown: list[Shown]) -> Prompt:
    reasoning = context.lesson["reasoning"]
    # Asking for steps beside examples that show none would contradict itself.
    if reasoning == "by_steps" and shown and not any(one["reasoning"] for one in shown):
        reasoning = "none"
    return _prompt(context, instruction, reasoning, shown)


def answer_wording(context: Context) -> str:
    """All that a model is told of the answers."""
    return f"{describe(context.answer)} {answer_format(context)}".strip()


def answer_format(context: Context) -> str:
    # The audio paper's prompt has neither demonstrations nor an Output Format to show the form.
    unshown = context.lesson["method"] == "audio-induct" and context.answer.type == "text"
    samples = answer_set.samples(context.answers) if unshown else []
    like = fill("format_like", samples=", ".join(samples)) if samples else ""
    return context.settings.answer_format or like


def _prompt(context: Context, instruction: str, reasoning: Reasoning, shown: list[Shown]) -> Prompt:
    examples, chosen = context.examples(one["number"] for one in shown), context.chosen
    needs = {kind for kind in kinds_in(chosen) if all(getattr(one, kind) for one in chosen)}
    how = "" if reasoning == "none" else fill(f"reason_{reasoning}", **media_words(chosen))
    if reasoning == "by_steps" and context.answer.type == "number":
        how = fill("reason_to_number")
    return Prompt(
        task=context.lesson["task"],
        method=context.lesson["method"],
        instruction=instruction,
        answer=context.answer,
        answer_format=answer_format(context),
        reply_format=how,
        answer_style="direct" if reasoning == "none" else "reasoned",
        judge_criteria=context.settings.judge_criteria,
        needs_audio="audio" in needs,
        needs_image="image" in needs,
        needs_document="document" in needs,
        demonstrations=[
            replace(example, reasoning=one["reasoning"], also_accepted=())
            for example, one in zip(examples, shown, strict=True)
        ],
    )
