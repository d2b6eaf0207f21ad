"""The client of a GR00T server: msgpack over ZeroMQ's request and reply."""

import io
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgpack
import numpy as np
import zmq
from numpy.typing import NDArray
from zmq.utils.monitor import recv_monitor_message

from franka_sim.apps.evaluation.policy.address import Address
from franka_sim.apps.evaluation.policy.mapping import MOST_HISTORY
from franka_sim.apps.evaluation.policy.remote import MOST_BYTES, Chunks, Key, Observation, Remote

_CONNECTING = 10_000  # ms for the TCP connection
_LAST_WORDS = 200  # ms to wait, after the connection's end, for an answer that came before it


class _Modality(NamedTuple):
    keys: list[str]
    steps: list[int]


class Groot(Remote):
    """It first asks which keys and which earlier steps the model takes, as GR00T's DROID client does."""

    def __init__(self, address: Address, patience: float) -> None:
        super().__init__(address, patience)
        self._socket = socket = zmq.Context.instance().socket(zmq.REQ)
        socket.linger = 0
        socket.maxmsgsize = MOST_BYTES
        socket.connect_timeout = _CONNECTING
        socket.ipv6 = address.host.startswith("[")
        # ZeroMQ would hide a server that is down or has died, by connecting again for ever.
        self._monitor = socket.get_monitor_socket(zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED)
        self._has_answered = False
        try:
            socket.connect(f"tcp://{address.host}:{address.port}")
            config = self._call("get_modality_config")
            self._modalities = {name: self._modality(config, name) for name in ("video", "state", "language")}
        except BaseException:
            self.close()
            raise
        # Servers from before its move to msgpack-numpy mark their classes so, and take arrays as .npy files.
        self._takes_npy = isinstance(config, dict) and "__ModalityConfig_class__" in config["video"]
        told = (f"{name} {each.keys} at steps {each.steps}" for name, each in self._modalities.items())
        self.about = self._quoted("; ".join(told))

    def wanted(self, keys: Iterable[Key]) -> dict[Key, list[int]]:
        kinds = {name: self._modalities[name] for name in ("video", "state")}
        asked: dict[Key, list[int]] = {(name, key): each.steps for name, each in kinds.items() for key in each.keys}
        if missing := sorted(asked.keys() - set(keys)):
            names = self._quoted(", ".join(".".join(["observation", *key]) for key in missing))
            raise self._fault(f"asks for {names}; say in a --mapping file what each stands for")
        return asked

    def infer(self, observation: Observation, prompt: str, widths: Mapping[Key, int], rows: int) -> Chunks:
        request: dict[str, dict[str, object]] = {"video": {}, "state": {}}
        for (kind, key), values in observation.items():
            request[kind][key] = self._packed(np.array([values], np.uint8 if kind == "video" else np.float32))
        request["language"] = {key: [[prompt]] for key in self._modalities["language"].keys[:1]}
        answer = self._call("get_action", {"observation": request, "options": None})
        if not (isinstance(answer, list) and answer):
            raise self._fault(f"answered with a {type(answer).__name__}, and not with a list of actions and info")
        return self._chunks(answer[0], widths, rows, batch=(1,))

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close()
        self._socket.close()

    def _call(self, endpoint: str, data: object = None) -> object:
        request = {"endpoint": endpoint, "data": data, "api_token": self._key}
        self._socket.send(msgpack.packb({key: value for key, value in request.items() if value}), zmq.NOBLOCK)
        readable, _, _ = zmq.select([self._socket, self._monitor], [], [], self._patience)
        if not readable:
            raise self._slow()
        if not self._socket.poll(_LAST_WORDS):
            if self._has_answered:
                raise self._fault(f"closed the connection: it has died, or its answer has over {MOST_BYTES >> 20} MB")
            if recv_monitor_message(self._monitor)["event"] == zmq.EVENT_CONNECT_RETRIED:
                raise self._down("no connection could be made")
            raise self._fault("hung up at once, so it does not speak GR00T's protocol; is it openpi's?")
        self._has_answered = True
        frame = b"".join(self._socket.recv_multipart())
        answer = {"error": "ERROR"} if frame == b"ERROR" else self._unpacked(frame)
        if isinstance(answer, dict) and "error" in answer:
            said = self._quoted(answer["error"])
            fix = f"\nput its key in {self._address.key_variable}" * said.startswith("Unauthorized")
            raise self._fault(f"answered with an error:\n{said}{fix}")
        return answer

    def _modality(self, config: object, name: str) -> _Modality:
        entry = config.get(name) if isinstance(config, dict) else None
        match entry.get("as_json", entry.get("as_dict")) if isinstance(entry, dict) else None:
            case {"modality_keys": [*keys], "delta_indices": [_, *_] as steps} if (
                all(isinstance(key, str) for key in keys)
                and len(steps) <= MOST_HISTORY
                and all(type(step) is int and -MOST_HISTORY <= step <= 0 for step in steps)
            ):
                return _Modality(keys, steps)
        due = f"keys and steps from -{MOST_HISTORY} to 0, in the form of GR00T N1.7"
        raise self._fault(f"gave no modality config of `{name}` with {due}; it sent {self._quoted(entry)}")

    def _packed(self, array: NDArray[np.generic]) -> object:
        if not self._takes_npy:
            return {
                b"nd": True,
                b"type": array.dtype.str,
                b"kind": b"",
                b"shape": array.shape,
                b"data": array.tobytes(),
            }
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}
