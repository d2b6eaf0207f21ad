"""The service process. It relays HTTP calls to the real-time process, and ends when that one does."""

import asyncio
import contextlib
import itertools
import json
import socket
import sys
from pathlib import Path
from typing import Any

from franka_sim._errors import SetupError
from franka_sim.services.spine_api import serve_spine
from franka_sim.services.tls import server_context
from franka_sim.wire.channel import Answer, encode


async def _run(setup: dict[str, Any]) -> None:
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=setup["channel"]))
    waiting: dict[int, asyncio.Future[Answer]] = {}
    ids = itertools.count()

    async def call(route: str, body: Any) -> Answer:
        call_id = next(ids)
        waiting[call_id] = asyncio.get_running_loop().create_future()
        writer.write(encode(id=call_id, route=route, body=body))
        return await waiting[call_id]

    try:
        tls, cert = server_context(setup["hosts"], *(setup[name] and Path(setup[name]) for name in ("cert", "key")))
    except SetupError as error:
        writer.write(encode(error=str(error)))
        return await writer.drain()
    writer.write(encode(cert=str(cert)))
    if not await reader.readline():
        return
    runner = await serve_spine(call, [socket.socket(fileno=listener) for listener in setup["listeners"]], tls)
    try:
        async for line in reader:
            message = json.loads(line)
            answer = waiting.pop(message["id"])
            if not answer.done():
                answer.set_result(Answer(message["status"], message["body"]))
    finally:
        await runner.cleanup()


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        asyncio.run(_run(json.loads(sys.argv[1])))
