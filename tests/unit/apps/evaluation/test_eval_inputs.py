"""Which changed files keep an evaluation from resuming."""

import shutil
from pathlib import Path

import pytest

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim.apps.evaluation.episode import Episode, Job, Run
from franka_sim.apps.evaluation.results import Results
from franka_sim.cli.evaluate import _setup

FILES = {
    "scene.toml": 'version = 1\nrig = "single"\n[objects.mug]\nposition = [0.5, 0, 0.1]\nmjcf = "parts/mug.xml"\n',
    "parts/mug.xml": '<mujoco><compiler meshdir="assets"/><include file="body.xml"/></mujoco>\n',
    "parts/body.xml": '<mujoco><asset><mesh file="mug.obj"/></asset></mujoco>\n',
    "parts/assets/mug.obj": "v 0 0 0\n",
    "arm.urdf": "<robot/>\n",
    "run.mcap": "",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def evaluate(scene, *flags):
    """Returns the number of seeds that it resumes with."""
    results = Results(Path("out"), _setup(scene, Job(["true"], ["--scene", scene, *flags], 1, ".")), [0], "resume")
    done = len(results.episodes)
    results.add(Run(Episode(0, "success", "", 0, 0.0, 0.0, [], None), ""))
    results.save()
    return done


def change(name):
    Path(name).write_text(Path(name).read_text() + "\n")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["single", "--urdf", "arm.urdf"], "arm.urdf"),
        (["single", "--urdf=arm.urdf"], "arm.urdf"),
        (["single", "--mirror", "arm=arm.urdf"], "arm.urdf"),
        (["single", "--mirror=left=scene.toml,right=arm.urdf"], "arm.urdf"),
        (["single", "--scene=scene.toml"], "parts/mug.xml"),
        *((["scene.toml"], name) for name in list(FILES)[:4]),
    ],
)
def test_a_changed_input_is_refused_by_name(words, name):
    assert (evaluate(*words), evaluate(*words)) == (0, 1)
    change(name)
    with pytest.raises(SetupError, match=f"differs in: .*{name}.*leave out --resume"):
        evaluate(*words)


def test_a_file_that_a_xacro_file_includes_counts():
    shutil.copytree(SCENES, "rig")
    words = ("single", "--scene-urdf", "rig/single.urdf.xacro")
    assert (evaluate(*words), evaluate(*words)) == (0, 1)
    for path in Path("rig").rglob("*.xacro"):
        if path.name != "single.urdf.xacro":
            path.write_text(path.read_text().replace("0.333", "0.334"))
    with pytest.raises(SetupError, match=r"what rig/single\.urdf\.xacro includes"):
        evaluate(*words)


@pytest.mark.parametrize("flags", [["--record", "run.mcap"], ["--record=run.mcap"]])
def test_what_the_server_writes_is_no_input(flags):
    evaluate("single", *flags)
    change("run.mcap")
    assert evaluate("single", *flags) == 1
