# SHIM induct_learn.evals.estimate.estimate_plan -> induct_learn.evals.run.estimate_plan
from induct_learn.evals.run import estimate_plan as estimate_plan
