"""The methods, one row each. The graphs, the server's list and the help all derive from it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

from induct_learn.core.errors import InductLearnError

if TYPE_CHECKING:
    from induct_learn.core.example import Example

Demonstrations = Literal["none", "plain", "learned"]
Reasoning = Literal["none", "by_steps", "freely", "by_strategy", "from_audio"]


@dataclass(frozen=True)
class Method:
    name: str
    steps: tuple[str, ...] = ()  # the nodes that write the instruction
    demonstrations: Demonstrations = "none"
    reasoning: Reasoning = "by_steps"  # what the answering model is asked to write first
    n: int = 9
    needs: tuple[str, ...] = ()
    selects: bool = False  # it has fallbacks, and compares its prompt with others

    @property
    def is_for_media(self) -> bool:
        return "clips" in self.needs

    @property
    def graph_id(self) -> str:
        return self.name.replace("-", "_")


INDUCTION = ("instruction_induction",)
METHODS = {
    method.name: method
    for method in (
        # `auto` stands for one of the next three, as the examples decide.
        Method("auto", INDUCTION, "learned", selects=True),
        Method("induct-learn", INDUCTION, "learned"),
        Method("audio-induct", INDUCTION, "none", "from_audio", n=3, needs=("clips", "answers")),
        Method("strategy-induct", ("strategy_generation", *INDUCTION), n=3),
        Method("induct", INDUCTION, needs=("answers",)),
        Method("self-discover", ("select_heuristics", "adapt_heuristics", "plan_reasoning")),
        Method("human", needs=("instruction",)),
        Method("few-shot", demonstrations="plain", reasoning="none"),
        Method("zero-shot", reasoning="none"),
        Method("zero-shot-cot", reasoning="freely"),
        Method("strategic-cot", reasoning="by_strategy"),
    )
}
_HOW_TO_GIVE = {
    "answers": "examples with answers. Add them (`Columns(output=)`), or use strategy-induct.",
    "clips": "examples with audio, images or PDFs. Name their column (`Columns(audio=)`, "
    "`Columns(image=)` or `Columns(document=)`), or use induct-learn.",
    "instruction": "your instruction. Give it with `instruction=`.",
}


def find_method(name: str, demonstrations: Demonstrations | None = None) -> Method:
    method = METHODS.get(name.replace("_", "-"))
    if method is None:
        raise InductLearnError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    if demonstrations is None:
        return method
    if demonstrations not in get_args(Demonstrations):
        raise InductLearnError("Demonstrations are none, plain or learned.")
    if method.selects:
        raise InductLearnError("`auto` chooses its demonstrations. Name a `method=` to set them.")
    if demonstrations == "learned" and method.reasoning == "none":
        method = replace(method, reasoning="freely")
    return replace(method, demonstrations=demonstrations)


def method_for(method: Method, examples: "list[Example]", instruction: str) -> Method:
    """What `auto` stands for here, or the method itself, once the data is what it needs."""
    has = {
        "answers": any(example.output is not None for example in examples),
        "clips": any(example.media for example in examples),  # images and PDFs count as clips
        "instruction": bool(instruction),
    }
    if not examples and (method.steps or method.demonstrations != "none"):
        raise InductLearnError(f"{method.name} needs examples to learn from, and there are none.")
    if method.selects:
        by_kind = "audio-induct" if has["clips"] else "induct-learn"
        method = replace(METHODS[by_kind if has["answers"] else "strategy-induct"], selects=True)
    needs = (*method.needs, *(["answers"] if method.demonstrations != "none" else []))
    if missing := [need for need in needs if not has[need]]:
        raise InductLearnError(f"{method.name} needs {_HOW_TO_GIVE[missing[0]]}")
    if instruction and "instruction" not in needs:
        raise InductLearnError(
            f'{method.name} would ignore your instruction. Use `method="human"`.'
        )
    return method
