"""The nouns, and reading files, replies and media. Nothing here runs a method."""
