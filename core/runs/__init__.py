"""Long runs: many calls, in order, with nothing lost and nothing paid twice."""
