"""Assembling the prompt, with the record of how it came about."""

from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.example import kinds_in
from induct_learn.core.models.model import Model
from induct_learn.core.tracing import describe_graph_run
from induct_learn.nodes.candidates import candidates, with_bank
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Draft, State, passed
from induct_learn.prompts.doubt import Doubt
from induct_learn.prompts.measuring import with_unlike_limit
from induct_learn.prompts.privacy import quotes
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.record import Check, Record
from induct_learn.prompts.scoring import cannot_mark

QUOTED_CHARACTERS = 120


def assemble_prompt(state: State, runtime: Runtime[Any]) -> State:
    context, draft = Context.of(state, runtime), state["draft"]
    prompt = candidates(draft, context, final=True)[draft["winner"]]
    asked_for = context.settings.bank == "yes"
    doubt = Doubt(**draft["doubt"]) if draft["doubt"] else None
    if not prompt.examples and (asked_for or (doubt and doubt.unlike_below is not None)):
        nearest = asked_for and draft["winner"] != "many"
        prompt = with_bank(prompt, context.examples(context.all_numbers), context, nearest)
    beaten = context.answerer.model.name if draft["classifier_won"] else None
    prompt = prompt.but(doubt=doubt).with_classifier_for(beaten)
    if asked_for and not doubt:  # too few for a confidence, but an input can be unlike them
        prompt = with_unlike_limit(prompt, context.embeddings)
    prompt = prompt.but(learned=_record(prompt, draft, context))
    describe_graph_run(prompt.trace_metadata())
    return {"prompt": prompt.to_dict()}


def _record(prompt: Prompt, draft: Draft, context: Context) -> Record:
    settings, chosen, chains = context.settings, context.lesson["chosen"], draft["chains"]
    right = {chain["number"] for chain in passed(chains)}
    held = {(one.input, one.media) for one in (*prompt.demonstrations, *prompt.examples)}
    contains = {
        number
        for number, one in zip(
            context.all_numbers, context.examples(context.all_numbers), strict=True
        )
        if (one.input, one.media) in held
        or (number in chosen and quotes(prompt.instruction, one.input))
    }
    notes = list(draft["notes"])
    if prompt.answer_format and not settings.answer_format:
        notes.append("The prompt lists the examples' answers, to show what an answer looks like.")
    # `contains` cannot tell, as only the model knows what the media says.
    if prompt.instruction and context.lesson["method"] != "human" and kinds_in(context.chosen):
        notes.append("The instruction may quote the examples' media. Read it before you share it.")
    if "[number]" in prompt.instruction or "[email address]" in prompt.instruction:
        notes.append("Private details are masked in the instruction. Check that no rule needs one.")
    if (
        chains
        and not right
        and not (
            context.lesson["held_out"] and any((draft["check"] or {}).get("scores", {}).values())
        )
    ):
        number, note = _why_none_passed(draft, context, contains)
        contains.add(number)
        notes.append(note)
    if failed := sum(chain["verdict"] == "failed" for chain in chains):
        notes.append(f"{failed} of the calls to practise or judge failed or met a limit.")
    return Record(
        model=context.learner.model.name,
        answer_model=settings.answer_model and context.answerer.model.name,
        transcriber=settings.transcriber and Model(settings.transcriber, settings).name,
        examples=len(context.all_numbers),
        learned_from=sorted(chosen) if context.usage.calls else [],
        passed=sorted(right),
        not_passed=sorted({chain["number"] for chain in chains} - right),
        contains=sorted(contains),
        fallbacks=draft["fallbacks"],
        check=Check(**draft["check"]) if draft["check"] else None,
        cut_short=draft["cut_short"] or None,
        notes=notes,
        usage=context.usage,
        fingerprint=context.lesson["fingerprint"],
        digest=prompt.digest,
    )


def _why_none_passed(draft: Draft, context: Context, contained: set[int]) -> tuple[int, str]:
    # The note quotes an example, so it prefers one that the file holds anyway.
    chain = min(
        draft["chains"], key=lambda c: (c["verdict"] != "wrong", c["number"] not in contained)
    )
    [one], settings = context.examples([chain["number"]]), context.settings
    got = repr(chain["answer"][:QUOTED_CHARACTERS]) if chain["answer"] else None
    note = (
        f"No example passed. For {one.input[:QUOTED_CHARACTERS] or str(one.media[0])!r}, expected "
        f"{one.answer[:QUOTED_CHARACTERS]!r} but got {got or 'nothing: ' + str(chain['error'])}."
    )
    if cannot_mark(context.answer, context.answers, settings):
        note += " Free text seldom matches exactly: use `judge=` or `matcher=`."
    return chain["number"], note
