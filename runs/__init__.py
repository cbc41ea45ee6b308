"""A run over a file: its checked input and its output."""
