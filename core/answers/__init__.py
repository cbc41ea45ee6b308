"""Finding the answer in a reply, and deciding whether it is the expected one."""
