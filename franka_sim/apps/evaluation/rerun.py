"""The command that makes one of an evaluation's runs again."""

import shlex
from pathlib import Path

from franka_sim.apps.evaluation.episode import Episode
from franka_sim.apps.evaluation.stored import Stored


def rerun_command(held: Stored, episode: Episode, out: Path) -> list[str]:
    """Its words, for the working directory `held.folder`. The results go to `out`. Secrets stay hidden."""
    setup = held.setup
    words = ["franka-sim", "eval", "--scene", setup["scene"], "--seeds", str(episode.seed), "--out", str(out)]
    for name, (low, high) in episode.trial.ranges(setup["vary"]).items():
        words += ["--vary", f"{name}={':'.join(repr(end).removesuffix('.0') for end in dict.fromkeys((low, high)))}"]
    _, _, *flags = setup["server_args"] or ("", "")  # after --scene NAME
    if flags[:1] == ["--lockstep"]:
        del flags[0]
    else:
        words.append("--real-time")
    words += [f"--server-args={shlex.join(flags)}"] if flags else []
    words += ["--timeout", f"{setup['timeout']:.12g}s"]
    words += ["--robot-time", f"{setup['robot_time']}ms"] if setup["robot_time"] else []
    words += [] if setup["max_share"] is None else ["--max-share", repr(setup["max_share"])]
    if setup["command"][:1] == ["--policy"]:  # a policy's command is flags of `eval`, with --allow-reflexes if given
        return [*words, *setup["command"]]
    words += ["--allow-reflexes"] if held.allow_reflexes else []
    return [*words, "--", *setup["command"]]
