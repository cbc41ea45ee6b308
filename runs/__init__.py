"""A prompt run over a file, and the corrections that come back. Start reading in run.py."""
