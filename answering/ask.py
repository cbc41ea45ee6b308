# SHIM induct_learn.answering.ask -> induct_learn.answering.prompt
from induct_learn.answering.prompt import Inference as Inference
from induct_learn.answering.prompt import answerer as answerer
from induct_learn.answering.prompt import read_question as read_question
