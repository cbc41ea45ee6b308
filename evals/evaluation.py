# SHIM induct_learn.evals.evaluation.plan_evaluation -> induct_learn.evals.plan.plan_evaluation
from induct_learn.evals.plan import plan_evaluation as plan_evaluation

# SHIM induct_learn.evals.evaluation.aevaluate -> induct_learn.evals.run.aevaluate
from induct_learn.evals.run import aevaluate as aevaluate

# SHIM induct_learn.evals.evaluation.carry_out -> induct_learn.evals.run.carry_out
from induct_learn.evals.run import carry_out as carry_out

# SHIM induct_learn.evals.evaluation.evaluate -> induct_learn.evals.run.evaluate
from induct_learn.evals.run import evaluate as evaluate
