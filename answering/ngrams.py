# SHIM induct_learn.answering.ngrams -> induct_learn.answering.embeddings
from induct_learn.answering.embeddings import unit as unit
