"""The last two nodes: assembling the prompt with the record of its learning, and inference."""

from typing import Any

from langgraph.runtime import Runtime

from induct_learn.answering.confidence import calibrate
from induct_learn.answering.prompt import Inference, Prompt
from induct_learn.core.example import kinds_in
from induct_learn.core.models.model import Model
from induct_learn.core.tracing import describe_graph_run
from induct_learn.nodes.context import MANY_EXAMPLES, LearnContext, settings_of, unpacked
from induct_learn.nodes.induce.privacy import quotes
from induct_learn.nodes.state import Result, State, numbers_of, right, wrong
from induct_learn.prompts.fields import Calibration, Record

QUOTED_CHARACTERS = 120


def assemble_prompt(state: State, runtime: Runtime[Any]) -> State:
    """Build the winner, with its examples, its confidence and the record of its learning."""
    context, draft = LearnContext(state, runtime), state["draft"]
    prompt = context.prompt(draft.get("candidate") or context.learned(draft), saved=True)
    check = draft.get("check", {})
    doubt = Calibration(**draft["doubt"]) if draft.get("doubt") else None
    is_asked_for = context.settings.bank == "yes"
    if not prompt.examples and (is_asked_for or (doubt and doubt.unlike_below is not None)):
        nearest = is_asked_for and check.get("chosen") != "many"
        prompt = context.with_bank(prompt, True, nearest)
    if is_asked_for and not doubt:  # too few for a confidence, but an input can be unlike them
        doubt = calibrate(prompt, [], context.settings.embeddings, "", uses_bank=True)
    beaten = context.model if check.get("classifier_won") else None
    prompt = prompt.but(doubt=doubt).with_classifier_for(beaten)
    prompt = prompt.but(conversation=any(e.is_conversation for e in context.examples.values()))
    if context.method.steps and not draft["reviewed"]:  # what a person approved is theirs
        prompt = prompt.with_induced(prompt.lines)
    if context.method.selects or not context.answers:
        raced = len(context.answers) if context.plan.held_out else 0
        prompt = prompt.but(relearn_at=max(MANY_EXAMPLES, 2 * raced))
    prompt = prompt.but(learned=_record(prompt, draft, context))
    describe_graph_run(prompt.trace_metadata())
    return {"prompt": prompt.to_dict()}


def inference(state: State, runtime: Runtime[Any]) -> State:
    """Answer each question with one call."""
    prompt = Prompt.from_dict(state["prompt"])
    describe_graph_run(prompt.trace_metadata())
    work = Inference(prompt, settings_of(state, runtime))
    predictions = work.batch(unpacked(state["asked"], state))
    return {"predictions": list(map(work.exchange.as_json, predictions))}


def _record(prompt: Prompt, draft: dict[str, Any], context: LearnContext) -> Record:
    settings = context.settings
    chosen = context.plan.chosen
    chains = draft.get("chains", [])
    held = {(example.input, example.media) for example in prompt.all_examples}
    contains = {
        number
        for number in context.all_numbers
        if ((example := context.examples[number]).input, example.media) in held
        or (number in chosen and quotes(prompt.instruction, example.input))
    }
    notes = list(draft["notes"])
    if prompt.answer_format and not settings.answer_format:
        notes.append("The prompt lists the examples' answers, to show what an answer looks like.")
    # `contains` cannot tell, as only the model knows what the media says.
    if prompt.instruction and context.method.steps and kinds_in(context.chosen):
        notes.append("The instruction may quote the examples' media. Read it before you share it.")
    if "[number]" in prompt.instruction or "[email address]" in prompt.instruction:
        notes.append("Private details are masked in the instruction. Check that no rule needs one.")
    check = draft.get("check")
    did_better_in_race = check and check["answered"] and any(check["scores"].values())
    if chains and not (right(chains) or did_better_in_race):
        # The note quotes an example, so it prefers one that the file holds anyway.
        chain = min(chains, key=lambda c: (c["verdict"] != "wrong", c["number"] not in contains))
        contains.add(chain["number"])
        notes.append(_why_none_passed(chain, context))
    if failed := sum(chain["verdict"] == "failed" for chain in chains):
        notes.append(f"{failed} of the calls to practise or judge failed or met a limit.")
    return Record(
        model=context.learner.model.name,
        answer_model=settings.answer_model and context.model,
        transcriber=settings.transcriber and Model(settings.transcriber, settings).name,
        examples=len(context.all_numbers) + len(draft["against"]),
        read=draft["read"] or None,
        against_policy=sorted(draft["against"]) or None,
        learned_from=sorted(chosen) if context.usage.calls else [],
        passed=sorted(numbers_of(right(chains))),
        not_passed=sorted(numbers_of(wrong(chains))),
        contains=sorted(contains),
        fallbacks=draft["fallbacks"],
        check=check,
        cut_short=draft.get("cut_short") or None,
        notes=notes,
        usage=context.usage,
        fingerprint=context.plan.fingerprint,
        digest=prompt.digest,
    )


def _why_none_passed(chain: Result, context: LearnContext) -> str:
    example, most = context.examples[chain["number"]], QUOTED_CHARACTERS
    got = repr(chain["answer"][:most]) if chain["answer"] else f"nothing: {chain['error']}"
    advice = " Free text seldom matches exactly: use `judge=` or `matcher=`."
    return (
        f"No example passed. For {example.input[:most] or str(example.media[0])!r}, expected "
        f"{example.answer[:most]!r} but got {got}.{'' if context.can_mark else advice}"
    )
