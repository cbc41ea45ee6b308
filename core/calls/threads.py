from induct_learn.core.calls.caller import in_own_thread as in_own_thread  # SHIM induct_learn.core.calls.threads -> induct_learn.core.calls.caller  # fmt: skip  # noqa
