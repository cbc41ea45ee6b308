"""The same prompt and rows through a rival: `run_rivals.py NAME PROMPT ROWS CONCURRENCY`."""

import asyncio
import gc
import os
import sys

from induct_learn import Prompt

MODEL = "gpt-6-luna"


def bare(prompt: Prompt, questions: list[str], concurrency: int) -> list:
    from langchain_openai import ChatOpenAI

    prefix = [(message.role, message.text) for message in prompt.messages()]
    requests = [[*prefix, ("user", question)] for question in questions]
    chat = ChatOpenAI(model=MODEL, use_responses_api=False)
    return [
        reply.text for reply in asyncio.run(chat.abatch(requests, {"max_concurrency": concurrency}))
    ]


def dspy(prompt: Prompt, questions: list[str], concurrency: int) -> list:
    import dspy

    address = os.environ["OPENAI_BASE_URL"]
    dspy.configure(lm=dspy.LM(f"openai/{MODEL}", model_type="chat", api_base=address, cache=False))
    predict = dspy.Predict(dspy.Signature("question -> answer", prompt.instruction))
    predict.demos = [dspy.Example(question=d.input, answer=d.answer) for d in prompt.demonstrations]
    examples = [dspy.Example(question=question).with_inputs("question") for question in questions]
    found = predict.batch(examples, num_threads=concurrency, disable_progress_bar=True)
    return [reply.answer for reply in found]


if __name__ == "__main__":
    name, path, rows, concurrency = sys.argv[1:]
    gc.set_threshold(50_000)  # as our command line does
    call = {rival.__name__: rival for rival in (bare, dspy)}[name]
    questions = [f"ticket {number}" for number in range(int(rows))]
    if call(Prompt.load(path), questions, int(concurrency)) != questions:
        sys.exit(f"{name} gave wrong answers.")
