from induct_learn.core.models.replies import Failure as Failure  # SHIM induct_learn.core.models.failures -> induct_learn.core.models.replies  # fmt: skip  # noqa
