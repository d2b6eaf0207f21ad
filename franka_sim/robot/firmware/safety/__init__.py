"""The rules that a motion can break, their limits and checks, and the explanation of a reflex."""
