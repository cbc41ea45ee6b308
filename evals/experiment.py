# SHIM induct_learn.evals.experiment.upload -> induct_learn.evals.report.upload
from induct_learn.evals.report import upload as upload
