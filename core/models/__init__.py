"""Calling models: every request leaves through `Model`."""
