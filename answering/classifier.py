# SHIM induct_learn.answering.classifier -> induct_learn.answering.bank
from induct_learn.answering.bank import ridge_weights as ridge_weights
from induct_learn.answering.bank import support as support
