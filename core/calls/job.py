from induct_learn.core.calls.retry import Job as Job  # SHIM induct_learn.core.calls.job -> induct_learn.core.calls.retry  # fmt: skip  # noqa
