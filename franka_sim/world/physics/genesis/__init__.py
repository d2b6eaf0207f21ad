"""Steps that model with Genesis instead."""
