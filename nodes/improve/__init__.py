"""The nodes of `improve`, which takes corrections into a prompt."""
