"""Inference: one call for each question, with the learned prompt before it."""

from induct_learn.core.models.steps import Step
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import describe_graph_run
from induct_learn.nodes.state import PredictionData, State, example_of
from induct_learn.prompts.prompt import Prompt


def inference(state: State, settings: Settings) -> Step[State]:
    prompt = Prompt.from_dict(state["prompt"])
    describe_graph_run(prompt.trace_metadata())
    questions = [example_of(item, state) for item in state["asked"]]
    predictions = yield from prompt.answer(questions, prompt.answerer(settings))
    return {"predictions": [as_data(prediction) for prediction in predictions]}


def as_data(prediction: Prediction) -> PredictionData:
    return {
        "answer": prediction.answer,
        "reasoning": prediction.reasoning,
        "status": prediction.status,
        "error": prediction.error,
    }
