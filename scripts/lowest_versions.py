"""Prints a constraints file that holds each requirement in pyproject.toml to its lower bound.

Under it, an installer either takes exactly those versions or fails, so a bound cannot be one that nobody can install.
"""

import re
import tomllib
from pathlib import Path


def lowest(pyproject: str) -> list[str]:
    """Raises ValueError for a requirement without a lower bound. Two bounds on one package give two pins."""
    document = tomllib.loads(pyproject)
    project = document["project"]
    groups = document["build-system"]["requires"], project["dependencies"], *project["optional-dependencies"].values()
    pins = set()
    for requirement in (each for group in groups for each in group if not each.startswith(f"{project['name']}[")):
        if not (found := re.match(r"([\w.-]+)[^;]*?>=([\w.]+)", requirement)):
            raise ValueError(f"{requirement} has no lower bound; give it one with >=")
        pins.add(f"{found[1]}=={found[2]}")
    return sorted(pins)


if __name__ == "__main__":
    print(*lowest((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8")), sep="\n")
