"""The third stage, of `auto` alone: choosing among prompts, and calibrating the winner."""
