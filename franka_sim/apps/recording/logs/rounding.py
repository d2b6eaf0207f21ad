"""Finds how far the numbers of a CSV log are rounded, from the way in which they are written."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.recording.logs.columns import RATE, Signals

USUAL_DIGITS = 6
"""The significant digits that C++ streams write, and so `logToCSV`."""


def rounding(rows: Sequence[list[str]], signals: Signals) -> tuple[int, dict[tuple[str, str], Array]]:
    """The most significant digits of any signal's cell, and the most by which each is off, by side and field."""
    fields = {(side, name): each.columns for side in signals for name, each in signals[side].items() if name != RATE}
    written = {key: _Written([row[at] for row in rows for at in own], len(own)) for key, own in fields.items()}
    digits = max(each.digits for each in written.values())
    finest = min(each.finest for each in written.values())
    return digits, {key: each.error(min(digits, USUAL_DIGITS), finest) for key, each in written.items()}


class _Written:
    """How one signal's cells are written. C++ drops trailing zeros, so a short cell may still have six exact digits."""

    def __init__(self, cells: Sequence[str], width: int) -> None:
        texts = [cell.replace("\u2212", "-").replace(",", ".") for cell in cells]
        numbers = [Decimal(text).as_tuple() for text in texts]
        places = [10.0 ** min(int(number.exponent), 0) for number in numbers]
        self._sizes = np.reshape([abs(float(text)) for text in texts], (-1, width))
        self._last = np.reshape(places, (-1, width))
        self.digits = max(len(number.digits) for number in numbers)
        self.finest = min((at for at, text in zip(places, texts, strict=True) if "e" not in text.lower()), default=1.0)
        # A spreadsheet's fixed format pads with zeros, and its general one writes 5.80E-05. Neither has hidden digits.
        padded = any(re.search(r"\.\d*[1-9]0+$|\.00+$", text) for text in texts)
        self._as_shown = np.reshape([padded or "E" in text for text in texts], (-1, width))

    def error(self, least_digits: int, finest: float) -> Array:
        """Half of each cell's last place. `finest` is the file's least one, beyond which a spreadsheet may have cut."""
        powers = np.floor(np.log10(np.maximum(self._sizes, 1e-300)))
        place = np.maximum(10.0 ** (powers + 1 - min(max(self.digits, least_digits), 15)), finest)
        return np.asarray(np.where(self._as_shown & (self._last < 1), np.maximum(place, self._last), place) / 2)
