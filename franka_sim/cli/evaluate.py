"""`franka-sim eval`: runs a user's program once for each seed of a scene, and reports its success rate."""

import argparse
import os
import re
import shlex
import signal
import sys
import time

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.api.margins import MOST_SHARE
from franka_sim.apps.evaluation.episode import Job, Run
from franka_sim.apps.evaluation.inputs import digests, server_digests
from franka_sim.apps.evaluation.results import Earlier, Results
from franka_sim.apps.evaluation.runner import Runner
from franka_sim.apps.evaluation.stored import RunSetup
from franka_sim.apps.evaluation.workers import EpisodeRunner, ray_workers, run_all
from franka_sim.cli import values
from franka_sim.cli.server.options import parse_options
from franka_sim.client import SimError
from franka_sim.world.scene.config import RigConfig

SUMMARY = "runs a program once for each seed of a scene, on parallel rigs, and reports its success rate"
_MOST_SEEDS = 1_000_000
_USUAL_JOBS = 16  # at most, because each rig takes a quarter of a gigabyte
_SAVE_SHARE = 0.05  # of the time that may go into rewriting the results, in a run of very many seeds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--scene", required=True, metavar="NAME|FILE", help="as for the server")
    add("--seeds", type=_seeds, required=True, help="0:100 is 0 to 99; also a list, such as 3,7,20:30")
    add("--jobs", type=values.whole(1, 4096), metavar="N", help="rigs at a time (one for each CPU)")
    longest = "for one run; robot time in lockstep (%(default)s)"
    add("--timeout", type=values.ticks, default="120s", metavar="TIME", help=longest)
    add("--out", type=values.path, default="eval-results", metavar="DIR", help="the results' folder (%(default)s)")
    add("--robot-time", type=values.ticks, metavar="TIME", help="robot time for one run, at which it is scored")
    add("--videos", nargs="?", const="", metavar="CAMERA", help="film each failed run (the scene's first camera)")
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("--resume", action="store_true", help="keep the folder's results, and run only the seeds that they lack")
    earlier("--restart", action="store_true", help="delete the folder's results (they move to DIR/earlier)")
    add("--min-rate", type=values.number(0, 1), default=1.0, metavar="R", help="exit with 1 below this rate (1)")
    add("--allow-reflexes", action="store_true", help="a run may succeed in spite of a reflex or an incident")
    add("--max-share", type=values.number(0, MOST_SHARE), metavar="S", help="a run fails above this share of a limit")
    add("--real-time", action="store_true", help="run on the wall clock, not in lockstep")
    add("--server-args", type=shlex.split, default=[], metavar="FLAGS", help="more flags, as --server-args='--desk'")
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster; `auto` finds a local one")
    add("command", nargs=argparse.REMAINDER, action=values.RestOfLine, metavar="-- COMMAND...")


def run(args: argparse.Namespace) -> int:
    from franka_sim.world.scene.loader import load_scene

    rig = load_scene(args.scene)
    if "--no-api" in args.server_args:
        raise SetupError("--server-args: an evaluation needs the control API, so leave out --no-api")
    flags = ["--scene", args.scene, *([] if args.real_time else ["--lockstep"]), *args.server_args]
    flags += ["--spine"] if rig.preset.base else []
    camera = _camera(args.videos, rig)
    timeout = args.timeout / 1000
    job = Job(args.command, flags, timeout, os.getcwd(), args.max_share, args.robot_time, camera, args.allow_reflexes)
    earlier: Earlier = "resume" if args.resume else "discard" if args.restart else "set aside"
    results = Results(args.out, _setup(args.scene, job), args.seeds, earlier, args.allow_reflexes)
    _stop_on_signals()
    try:
        results.save()  # so that no kill, however early, leaves an earlier verdict in this one's place
        if results.set_aside:
            _say(f"the earlier results have moved to {results.set_aside}; --resume continues results instead")
        if rig.scene.task is None:
            _say(f"{args.scene} has no task, so a run succeeds if the program exits with 0")
        if done := len(results.episodes):
            _say(f"resuming: {done} of {len(args.seeds)} seeds are in {results.json}")
        if results.missing:
            _evaluate(_workers(args, job, len(results.missing)), results)
    except KeyboardInterrupt:
        _say(f"interrupted with {len(results.missing)} seeds to go; add --resume to run them")
    except SimError as error:
        raise SetupError(f"a rig failed: {error}. Add --resume to run the remaining seeds") from None
    finally:
        results.save()
        _report(results)
    if results.missing:
        return 130
    return int((results.summary()["success_rate"] or 0) < args.min_rate)


def _report(results: Results) -> None:
    if closest := results.closest():
        _say(f"closest to a limit: {closest}")
    headline, *details = results.in_words()
    _say("\n".join([*details, f"page: {results.page}"]))
    print(f"{headline}\n{results.json}\n{results.junit}")


def _camera(asked: str | None, rig: RigConfig) -> str | None:
    if asked is None:
        return None
    require("datasets", "--videos")
    from franka_sim.world.sensors.mounts import BASE_CAMERAS

    usual = [*rig.scene.cameras, rig.preset.camera, *map(rig.preset.wrist_camera, rig.preset.arms)]
    if asked and asked not in usual and not (rig.preset.base and asked in BASE_CAMERAS):
        raise SetupError(f"--videos: there is no camera {asked!r}; try {', '.join(dict.fromkeys(usual))}")
    return asked or usual[0]


def _workers(args: argparse.Namespace, job: Job, most: int) -> list[EpisodeRunner]:
    if args.ray:
        return ray_workers(args.ray, job, args.jobs, most)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return [Runner(job) for _ in range(min(args.jobs or min(cpus, _USUAL_JOBS), most))]


def _evaluate(workers: list[EpisodeRunner], results: Results) -> None:
    _stop_on_signals()  # again, because Ray takes SIGTERM when it connects
    seeds = results.missing
    earlier = len(results.episodes)
    began = time.monotonic()
    count = 0
    next_save = 0.0

    def report(done: Run) -> None:
        nonlocal count, next_save
        results.add(done)
        count += 1
        episode = done.episode
        if (now := time.monotonic()) >= next_save:
            results.save()
            took = time.monotonic() - now
            next_save = now + took / _SAVE_SHARE if took > 0.1 else now
        left = (now - began) / count * (len(seeds) - count)
        mishap = episode.mishaps[0].splitlines()[0] if episode.mishaps else ""
        why = (f": {episode.reason}" if episode.reason else "") + (f" after {mishap}" * (mishap not in episode.reason))
        log = f" ({results.log_path(episode.seed)})" if why else ""
        progress = f"{earlier + count}/{earlier + len(seeds)}, {left:.0f} s left"
        _say(f"[{progress}] seed {episode.seed}: {episode.outcome}{why}{log}")

    run_all(workers, seeds, report, results.add)


def _stop_on_signals() -> None:
    """Makes signals act as Ctrl-C. An ignored SIGHUP (nohup) stays so; a background job's ignored SIGINT does not."""

    def stop(*_: object) -> None:
        for number in numbers:  # a closing terminal and a CI runner send two, and the results are yet to save
            signal.signal(number, lambda *_: None)  # not SIG_IGN, which a rig that is starting would inherit
        raise KeyboardInterrupt

    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hangup)
    for number in numbers:
        signal.signal(number, stop)


def _setup(scene: str, job: Job) -> RunSetup:
    """The run's setup, with digests of its files, so that an edited program's results never mix with older ones."""
    rig = parse_options(job.server_args, {}).rig
    return {
        "scene": scene,
        "command": job.command,
        "server_args": job.server_args,
        "timeout": job.timeout,
        "max_share": job.max_share,
        "robot_time": job.robot_time,
        "files": digests([scene, *job.command]),
        "vary": {},
        "server_files": server_digests(job.server_args, rig),
    }


def _seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in re.split(r"\s*,\s*", text.strip(" ,")):
        first, colon, end = part.partition(":")
        span = range(values.seed(first or "0"), values.seed(end) if colon else values.seed(first) + 1)
        if not 0 < len(span) <= _MOST_SEEDS - len(seeds):
            raise argparse.ArgumentTypeError(f"{text!r} must give 1 to {_MOST_SEEDS} seeds; A:B leaves B out")
        seeds += span
    return list(dict.fromkeys(seeds))


def _say(text: str) -> None:
    """Reports progress. When nothing reads it any more, the evaluation ends as after Ctrl-C."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        raise KeyboardInterrupt from None
