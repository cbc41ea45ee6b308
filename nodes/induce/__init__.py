"""The first stage: writing an instruction from the examples."""
