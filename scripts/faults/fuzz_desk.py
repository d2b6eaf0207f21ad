"""Fuzzes Desk, which has no OpenAPI document: every route gets bodies made of the words that its code reads."""

import argparse
import ast
import contextlib
import json
import random
from collections import Counter
from pathlib import Path

import requests
from harness import check, serving, verdict

from franka_sim.health_check import check_server
from franka_sim.server.services import desk
from franka_sim.server.services.desk.access import Logins
from franka_sim.server.services.desk.current_api import current_routes
from franka_sim.server.services.desk.profiles import Profiles
from franka_sim.server.services.desk.state import DeskState
from franka_sim.server.services.desk.system_api import system_routes
from franka_sim.server.services.desk.web_api import web_routes

_TAKE = "/api/system/control-token:take"
_LEFT_OUT = (":take", ":release", "reboot", "/request")  # these would give the token away, or wait for it
_NUMBERS = (0, 1, -1, 0.5, 3, 1e-300, 1e308, 10**400, float("nan"), float("inf"))


def words_by_module() -> dict[str, list[str]]:
    found = {}
    for path in Path(desk.__file__).parent.glob("*.py"):
        texts = (node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant))
        found[path.stem] = sorted({text for text in texts if isinstance(text, str) and text.isidentifier()})
    return found


def value(dice: random.Random, words: list[str], depth: int) -> object:
    match dice.randrange(7 if depth else 4):
        case 0:
            return dice.choice([None, True, False, "", "\ud800", "<b>", "x" * 300])
        case 1 | 2:
            return dice.choice(_NUMBERS)
        case 3:
            return dice.choice(words)
        case 4:
            return [dice.choice(_NUMBERS) for _ in range(dice.choice([0, 3, 4, 6, 9, 16]))]
    return {word: value(dice, words, depth - 1) for word in dice.sample(words, min(len(words), 4))}


def damaged(dice: random.Random, words: list[str], body: object) -> object:
    """The same, but for one value somewhere inside."""
    if isinstance(body, dict) and body and dice.random() < 0.9:
        key = dice.choice(list(body))
        return body | {key: damaged(dice, words, body[key])}
    return value(dice, words, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, help="for each route")
    examples, dice, words = parser.parse_args().examples, random.Random(1), words_by_module()
    state = DeskState("left", False, Logins("", ""), None)  # type: ignore[arg-type]
    groups = {"current_api": current_routes(state), "web_api": web_routes(state), "system_api": system_routes(state)}
    groups["profiles"] = Profiles(state).routes()
    statuses, failures = Counter[int](), set[str]()
    with serving("--duo", "--hands", "--desk", "--rate", 20) as server, requests.Session() as session:
        session.trust_env, session.auth, url = False, ("admin", "admin"), f"https://{server.desks['left']}"
        session.verify = server.log_path.read_text().partition("certificate")[2].split()[0]
        session.headers["X-Control-Token"] = session.post(url + _TAKE, json={"owner": "fuzzer"}).json()["token"]
        for module, routes in groups.items():
            for route in (each for each in routes if not each.path.endswith(_LEFT_OUT)):
                address, shown = url + route.path.format(id="ee-0"), None
                with contextlib.suppress(ValueError):
                    shown = session.get(address, timeout=60).json()  # what a route shows, it often takes
                for _ in range(examples if route.method != "GET" else 1):
                    body = {word: value(dice, words[module], 2) for word in words[module] if dice.random() < 0.3}
                    data = json.dumps(damaged(dice, words[module], shown) if dice.random() < 0.5 else body)
                    status = session.request(route.method, address, data=data, timeout=60).status_code
                    statuses[status] += 1
                    failures |= {f"{route.method} {route.path}"} if status == 500 else set()
        check(not failures, f"{statuses.total()} requests, {dict(statuses)}; server errors: {failures or 'none'}")
        server.api.reset()
        check(check_server(server.hosts["right"], timeout=10), "the other arm serves a client")


if __name__ == "__main__":
    main()
    raise SystemExit(verdict())
