# SHIM induct_learn.cli.prompt_output -> induct_learn.answering.saving
from induct_learn.answering.saving import unused_name as unused_name
