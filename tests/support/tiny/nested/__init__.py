from .constants import GAIN

__all__ = ["GAIN"]
