"""The plant on Genesis."""
