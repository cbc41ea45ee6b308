"""What only the served graphs have: the policy, the guard that applies it, and keys."""
