"""What the clients of both protocols share: their errors, and the arrays in an answer."""

import contextlib
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import msgpack
import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.policy.address import Address
from franka_sim.apps.evaluation.secrecy import MASK

MOST_BYTES = 64 << 20
"""The size of the largest answer."""
_MOST_QUOTED = 2000  # characters, from the end of a server's error
Key = tuple[str, ...]
Value = str | NDArray[np.uint8] | NDArray[np.float64]
Observation = Mapping[Key, Sequence[Value]]
"""By key, the value at each step that the server has asked for."""
Chunks = dict[Key, NDArray[np.float64]]
"""By key, an array with a row for each step."""


class Remote(ABC):
    """One connection to a policy's server. Every fault of the server raises a SetupError that says which it is."""

    about = ""
    """What the server has said of itself, for the log."""

    def __init__(self, address: Address, patience: float) -> None:
        """`patience` is the seconds of the wall clock for which each answer is awaited."""
        self._address = address
        self._patience = patience
        self._key = address.key()

    @abstractmethod
    def wanted(self, keys: Iterable[Key]) -> dict[Key, list[int]]:
        """Those of a mapping's keys that the server takes, each with its steps: 0 is now, and -1 the one before."""

    @abstractmethod
    def infer(self, observation: Observation, prompt: str, widths: Mapping[Key, int], rows: int) -> Chunks:
        """The first `rows` of the answer's arrays with these keys, each of which must have that many columns."""

    @abstractmethod
    def close(self) -> None: ...

    def _fault(self, problem: str) -> SetupError:
        return SetupError(f"the policy's server at {self._address} {problem}")

    def _down(self, cause: object) -> SetupError:
        return self._fault(f"is down ({cause}); start it, or correct --policy")

    def _slow(self) -> SetupError:
        return self._fault(f"did not answer in {self._patience:g} s; if it needs longer, raise --answer-timeout")

    def _quoted(self, said: object) -> str:
        """A server's text without the key, and with nothing in it that a terminal would obey."""
        text = (str(said).replace(self._key, MASK) if self._key else str(said)).strip()[-_MOST_QUOTED:]
        return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)

    def _unpacked(self, frame: bytes) -> object:
        try:
            return msgpack.unpackb(frame, strict_map_key=False)
        except (ValueError, TypeError):
            raise self._fault(f"sent {len(frame)} bytes that are not msgpack; is it of another kind?") from None

    def _chunks(self, answer: object, widths: Mapping[Key, int], rows: int, batch: tuple[int, ...] = ()) -> Chunks:
        """Finds and checks the answer's arrays. `batch` is the shape that comes before the rows."""
        found = {}
        for key, width in widths.items():
            name = ".".join(key)
            array = _numbers(self._entry(answer, key))
            if array is None:
                raise self._fault(f"answered with `{name}` that is not an array of numbers")
            shape = array.shape
            if len(shape) != len(batch) + 2 or shape[:-2] != batch or shape[-1] != width or shape[-2] < rows:
                due = ", ".join(map(str, [*batch, f"{rows} or more", width]))
                fix = "another `action` or `horizon` goes in a --mapping file"
                raise self._fault(f"answered with `{name}` of the wrong shape: {shape}, and not ({due}); {fix}")
            if not np.isfinite(array).all():
                raise self._fault(f"answered with NaN or infinity in `{name}`")
            found[key] = array.reshape(shape[-2:])[:rows]
        return found

    def _entry(self, answer: object, key: Key) -> object:
        for part in key:
            if not (isinstance(answer, dict) and part in answer):
                has = f"the keys {list(answer)}" if isinstance(answer, dict) else f"a {type(answer).__name__}"
                fix = "other keys go in a --mapping file"
                raise self._fault(f"answered without `{'.'.join(key)}`, and with {self._quoted(has)}; {fix}")
            answer = answer[part]
        return answer


def _numbers(sent: object) -> NDArray[np.float64] | None:
    """An array in any of the servers' encodings, or as lists. msgpack-numpy itself would unpickle what it is sent."""
    with contextlib.suppress(ValueError, TypeError, KeyError, EOFError, OverflowError, MemoryError, SyntaxError):
        if not isinstance(sent, dict):
            array = np.asarray(sent)
        elif "__ndarray_class__" in sent:
            array = np.lib.format.read_array(io.BytesIO(sent["as_npy"]), allow_pickle=False)
        else:
            kind = sent[b"dtype" if b"__ndarray__" in sent else b"type"]
            array = np.frombuffer(sent[b"data"], kind).reshape(sent[b"shape"])
        if array.dtype.kind in "fiub":
            return array.astype(float)
    return None
