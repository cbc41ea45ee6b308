# SHIM induct_learn.nodes.improve.state -> induct_learn.nodes.improve.corrections
from induct_learn.nodes.improve.corrections import Changes as Changes
from induct_learn.nodes.improve.corrections import Flip as Flip
