"""The last resort for an instruction: one call for each section, which small models manage."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.message import user
from induct_learn.core.request import Request
from induct_learn.nodes.context import Context
from induct_learn.nodes.inducer import section_names, validated, with_examples
from induct_learn.nodes.state import Inducing
from induct_learn.prompts.sections import read_sections, sections_schema, without_afterword
from induct_learn.prompts.templates import fill


def induction_by_section(state: Inducing, runtime: Runtime[Context]) -> Inducing:
    context, strategies = runtime.context, state.get("strategies", ())

    def request(name: str) -> Request:
        wanted = fill(f"section_{name.lower().replace(' ', '_')}")
        body = with_examples("section", context, strategies, request=wanted, name=name)
        return Request([user(*body)], sections_schema([name]))

    names = section_names(context)
    replies = context.learner.batch(list(map(request, names)), "induction_by_section")
    found = {
        name: read_sections(reply.text, [name]).get(name)
        or ("" if "{" in reply.text[:9] else without_afterword(strip_thinking(reply.text)))
        for name, reply in zip(names, replies, strict=True)
        if not reply.problem
    }
    induced, problem = validated(found, context)
    problem = next((reply.problem for reply in replies if reply.problem), problem)
    return {"induced": induced, "problem": problem, "fallbacks": ["by-section"]}


def after_sections(state: Inducing) -> Literal["valid", "unusable"]:
    return "unusable" if state["problem"] else "valid"
