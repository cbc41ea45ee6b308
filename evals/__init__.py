"""Comparing methods and models on test items that learning never saw."""
