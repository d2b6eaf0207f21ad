"""The sensors' random numbers. They have no state, so a reading does not depend on what was read before it."""

import zlib

import numpy as np


def dice(seed: int, purpose: str, count: int = 0) -> np.random.Generator:
    """A new generator, which is the same for the same seed, purpose and count, such as a tick."""
    return np.random.default_rng([zlib.crc32(purpose.encode()), count, seed])
