"""The wording, and the prompt that is learned."""
