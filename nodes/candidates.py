"""The prompts that a draft can become. A candidate is a Prompt with a name."""

from dataclasses import replace

from induct_learn.core.answers import answer_set
from induct_learn.core.methods import Reasoning
from induct_learn.nodes.context import Context
from induct_learn.nodes.pick_demonstrations import plain_examples
from induct_learn.nodes.state import Draft, Shown
from induct_learn.prompts.describe import describe
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.templates import fill


def candidates(draft: Draft, context: Context) -> dict[str, Prompt]:
    """The first is kept unless another clearly wins."""
    found = {"learned": learned_prompt(context, draft["induced"], draft["shown"])}
    if context.lesson["is_auto"] and context.answers:
        plain = shown_plainly(draft, context)
        if any(one["reasoning"] for one in draft["shown"]):
            found["instruction-with-examples"] = _prompt(context, draft["induced"], "none", plain)
        found["few-shot"] = _prompt(context, "", "none", plain).but(method="few-shot")
    return found


def shown_plainly(draft: Draft, context: Context) -> list[Shown]:
    # The same examples for every candidate leave the most to check on.
    same = [Shown(number=one["number"], reasoning="") for one in draft["shown"]]
    return same or plain_examples(context)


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
    return Prompt(
        task=context.lesson["task"],
        method=context.lesson["method"],
        instruction=instruction,
        answer=context.answer,
        answer_format=answer_format(context),
        reply_format="" if reasoning == "none" else fill(f"reason_{reasoning}"),
        answer_style="direct" if reasoning == "none" else "reasoned",
        needs_audio=bool(chosen) and all(one.audio for one in chosen),
        demonstrations=[
            replace(example, reasoning=one["reasoning"], also_accepted=())
            for example, one in zip(examples, shown, strict=True)
        ],
    )
