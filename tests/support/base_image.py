"""A stand-in for the Dockerfile's base image: the same Debian release with Debian's Python, from apt's sources."""

import ast
import os
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASE = re.search(r"(?m)^FROM python:.*-(\w+)$", (ROOT / "Dockerfile").read_text())[1]


def _output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=900).stdout.strip()


def mirror():
    """The address from which this machine's apt takes that release, or "" if it has none."""
    wanted = [f"Release: {RELEASE}", "Component: main", "Identifier: Packages"]
    return _output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", *wanted).split("\n")[0]


def make_base(store):
    """Makes the image `base` in that store. Its apt and pip reach packages as this machine's do."""
    buildah = ["buildah", "--storage-driver", "vfs", "--root", store / "root", "--runroot", store / "run"]
    container = _output(*buildah, "from", "scratch")
    root = Path(_output(*buildah, "mount", container))
    apt = re.findall(r"(?m)^Acquire::(?:Check-|https?::).*", _output("apt-config", "dump", "--no-empty"))
    flags = ["--quiet", "--variant=apt", "--include=python3-pip,python-is-python3", "--dpkgopt=force-unsafe-io"]
    flags += [f"--aptopt={line}" for line in apt]
    _output("mmdebstrap", *flags, RELEASE, root, f"deb {mirror()} {RELEASE} main")

    pip = dict(re.findall(r"(?m)^\S*?\.(index-url|cert)=(.*)", _output(sys.executable, "-m", "pip", "config", "list")))
    pip = {key: ast.literal_eval(value) for key, value in pip.items()}
    if certificates := pip.pop("cert", ssl.get_default_verify_paths().cafile):
        pip["cert"] = "/etc/pip.pem"
        shutil.copy(certificates, root / "etc/pip.pem")
    pip["break-system-packages"] = "true"
    (root / "etc/pip.conf").write_text("[global]\n" + "".join(f"{key} = {value}\n" for key, value in pip.items()))
    _output(*buildah, "config", "--env", f"PATH=/usr/local/bin:/usr/sbin:{os.defpath}", container)
    _output(*buildah, "commit", "--quiet", "--rm", "--format", "docker", container, "base")


if __name__ == "__main__":
    make_base(Path(sys.argv[1]))
