"""The nouns, and reading files, replies and audio. Nothing here knows a method."""
