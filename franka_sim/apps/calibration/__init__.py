"""Fits an arm's dynamics to logs of its motions."""
