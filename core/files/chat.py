"""Moved."""

# SHIM induct_learn.core.files.chat.is_chat -> induct_learn.core.files.layout.is_chat
from induct_learn.core.files.layout import is_chat as is_chat
