"""A prompt's own examples: finding those nearest a question, and answering from them alone."""
