"""The methods, one row each. The graphs, the server's list and the help all derive from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from induct_learn.core.errors import InductLearnError

if TYPE_CHECKING:
    from induct_learn.core.example import Example

Demonstrations = Literal["none", "plain", "learned"]
Reasoning = Literal["none", "by_steps", "freely", "by_strategy", "from_audio", "by_rules"]


@dataclass(frozen=True)
class Method:
    """A recipe for a prompt. `build_graph` takes one of your own."""

    name: str
    # The nodes that write the instruction: ours by name, or your own `node(state, runtime)`.
    steps: tuple[str | Callable[..., Any], ...] = ()
    demonstrations: Demonstrations = "none"
    reasoning: Reasoning = "by_steps"  # what the answering model is asked to write first
    n: int = 9
    needs: tuple[str, ...] = ()
    selects: bool = False  # it has fallbacks, and compares its prompt with others

    @property
    def adapts(self) -> bool:
        """Whether the examples decide how its instruction is written, as for `auto`."""
        return self.selects and self.steps == INDUCTION

    @property
    def step_names(self) -> tuple[str, ...]:
        return tuple(step if isinstance(step, str) else step.__name__ for step in self.steps)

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


def find_method(name: str | Method, demonstrations: Demonstrations | None = None) -> Method:
    method = name if isinstance(name, Method) else METHODS.get(name.replace("_", "-"))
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


def method_for(
    method: Method, examples: "list[Example]", instruction: str, policy: str = ""
) -> Method:
    """What `auto` stands for here, or the method itself, once the data is what it needs."""
    has = {
        "answers": any(example.output is not None for example in examples),
        "clips": any(example.media for example in examples),  # images and PDFs count as clips
        "instruction": bool(instruction),
    }
    if method.adapts and (policy or instruction) and not has["answers"]:
        return METHODS["human"]  # nothing could check an instruction beside the policy
    if not examples and (method.steps or method.demonstrations != "none"):
        raise InductLearnError(f"{method.name} needs examples to learn from, and there are none.")
    if method.adapts:
        by_kind = "audio-induct" if has["clips"] else "induct-learn"
        method = replace(METHODS[by_kind if has["answers"] else "strategy-induct"], selects=True)
    needs = (*method.needs, *(["answers"] if method.demonstrations != "none" else []))
    if missing := [need for need in needs if not has[need]]:
        raise InductLearnError(f"{method.name} needs {_HOW_TO_GIVE[missing[0]]}")
    if instruction and "instruction" not in needs and not method.selects:
        raise InductLearnError(
            f"{method.name} would ignore your instruction. Give it as `policy=`, or use "
            '`method="human"`.'
        )
    return method
