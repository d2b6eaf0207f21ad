"""A policy's server on loopback, built on openpi-client's codec or on GR00T's. It runs in an environment of its own.

Usage: policy_server.py openpi|openpi-summed|groot|groot-npy FOLDER
It prints its port, and pickles each request into the folder. The prompt chooses what it does. With any other, it puts
a block on a plate, from the folder's calibration.json. `openpi-summed` is for a client that adds up a chunk's
velocities from the observed joints, and whose hand takes its time.
"""

import http
import io
import itertools
import json
import os
import pickle
import sys
import time
import traceback
from pathlib import Path

import msgpack
import msgpack_numpy
import numpy as np
import websockets.sync.server
import zmq
from block_policy import BlockPolicy
from openpi_client import msgpack_numpy as openpi_codec

PROTOCOL = sys.argv[1]
FOLDER = Path(sys.argv[2])
KEY = os.environ.get("SERVERS_KEY")
COUNT = itertools.count()
MODALITIES = {
    "video": {"delta_indices": [-15, 0], "modality_keys": ["exterior_image_1_left", "wrist_image_left"]},
    "state": {"delta_indices": [0], "modality_keys": ["eef_9d", "gripper_position", "joint_position"]},
    "language": {"delta_indices": [0], "modality_keys": ["annotation.language.language_instruction"]},
}
solver = None


def keep(request):
    (FOLDER / f"{next(COUNT):05}.pickle").write_bytes(pickle.dumps(request))


def chunk(prompt, image, q, is_absolute, closure=None):
    global solver
    word, _, rest = prompt.partition(" ")
    still = np.tile([*(q if is_absolute else np.zeros(7)), 0.0], (15, 1))
    if word == "rows":  # as JSON, the first of which is repeated
        rows = json.loads(rest)
        return np.array(rows + rows[-1:] * (15 - len(rows)), np.float32)
    if word == "die" and len(list(FOLDER.glob("*.pickle"))) > int(rest):
        os._exit(1)
    if word == "sleep":
        time.sleep(float(rest))
    if word == "raise":
        raise RuntimeError(f"out of memory \x1b[2J with {KEY}")
    faults = {"narrow": still[:, :7], "short": still[:3], "nan": still * np.nan, "huge": np.zeros((1_200_000, 8))}
    if word in ("still", "die", "sleep", *faults):
        return faults.get(word, still)
    solver = solver or BlockPolicy(json.loads((FOLDER / "calibration.json").read_text()))
    return solver.chunk(image, q, is_absolute, closure)


def serve_openpi():
    def admit(connection, request):
        if KEY and request.headers.get("Authorization") != f"Api-Key {KEY}":
            return connection.respond(http.HTTPStatus.UNAUTHORIZED, "")

    def handle(link):
        link.send(openpi_codec.packb({"name": "scripted", "reset_pose": np.zeros(7)}))
        for frame in link:
            try:
                keep(seen := openpi_codec.unpackb(frame))
                image = seen.get("observation/exterior_image_1_left")
                q = seen.get("observation/joint_position")
                if PROTOCOL == "openpi-summed":
                    actions = chunk(seen["prompt"], image, q, True, seen["observation/gripper_position"].item())
                    actions[:, :7] = np.diff([q, *actions[:, :7]], axis=0) / 0.2
                else:
                    actions = chunk(seen["prompt"], image, q, False)
                link.send(openpi_codec.packb({"actions": actions, "server_timing": {"infer_ms": np.float32(1)}}))
            except RuntimeError:
                link.send(traceback.format_exc())
                link.close(1011)

    options = {"compression": None, "max_size": None, "process_request": admit, "ping_interval": None}
    with websockets.sync.server.serve(handle, "127.0.0.1", 0, **options) as server:
        print(server.socket.getsockname()[1], flush=True)
        server.serve_forever()


def to_npy(array):
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def from_npy(table):
    return np.load(io.BytesIO(table["as_npy"]), allow_pickle=False) if "__ndarray_class__" in table else table


def answer_groot(request):
    if KEY and request.get("api_token") != KEY:
        return {"error": "Unauthorized: Invalid API token"}
    if request["endpoint"] == "get_modality_config":
        mark = "__ModalityConfig_class__" if PROTOCOL == "groot-npy" else "__ModalityConfig__"
        return {name: {mark: True, "as_json": each} for name, each in MODALITIES.items()}
    keep(request)
    seen = request["data"]["observation"]
    ((prompt,),) = seen["language"]["annotation.language.language_instruction"]
    rows = chunk(prompt, seen["video"]["exterior_image_1_left"][0, -1], seen["state"]["joint_position"][0, -1], True)
    rows = rows[None].astype(np.float32 if len(rows) < 100 else float)
    return {"joint_position": rows[..., :-1], "gripper_position": rows[..., -1:]}, {}


def serve_groot():
    pack, unpack = (to_npy, from_npy) if PROTOCOL == "groot-npy" else (msgpack_numpy.encode, msgpack_numpy.decode)
    socket = zmq.Context().socket(zmq.REP)
    print(socket.bind_to_random_port("tcp://127.0.0.1"), flush=True)
    while True:
        try:
            answer = answer_groot(msgpack.unpackb(socket.recv(), object_hook=unpack))
        except RuntimeError as error:
            answer = {"error": str(error)}
        socket.send(msgpack.packb(answer, default=pack))


(serve_openpi if PROTOCOL.startswith("openpi") else serve_groot)()
