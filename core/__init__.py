"""The nouns, and reading files, replies and media. Nothing here knows a method."""
