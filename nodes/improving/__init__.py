"""The steps of `improve`."""
