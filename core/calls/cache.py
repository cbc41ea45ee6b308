from induct_learn.core.calls.journal import ReplyCache as Memory  # SHIM induct_learn.core.calls.cache.Memory -> induct_learn.core.calls.journal.ReplyCache  # fmt: skip  # noqa

__all__ = ["Memory"]
