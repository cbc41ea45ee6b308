# SHIM induct_learn.prompts.record -> induct_learn.prompts.fields
from induct_learn.prompts.fields import Calibration as Calibration
from induct_learn.prompts.fields import Check as Check
from induct_learn.prompts.fields import Data as Data
from induct_learn.prompts.fields import Improvement as Improvement
from induct_learn.prompts.fields import Record as Record
