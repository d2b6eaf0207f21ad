"""`franka-sim eval`: runs a user's program or policy once for each seed of a scene, and reports its success rate."""

import argparse
import contextlib
import os
import re
import shlex
import signal
import sys
import time
from typing import TYPE_CHECKING

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require, without_collecting
from franka_sim._util.schema import Invalid
from franka_sim.api import variations
from franka_sim.api.margins import MOST_SHARE
from franka_sim.apps.evaluation.edges import SCAN_STEPS, why
from franka_sim.apps.evaluation.episode import Job, Run
from franka_sim.apps.evaluation.policy.settings import Policy
from franka_sim.apps.evaluation.results import Earlier, Results
from franka_sim.apps.evaluation.stored import RunSetup
from franka_sim.apps.evaluation.summary import closest
from franka_sim.apps.evaluation.workers import EpisodeRunner, local_workers, ray_workers, run_all
from franka_sim.apps.testing.launcher import FrankaSimStartupError, Standby
from franka_sim.cli import policy_options, values
from franka_sim.client import SimError

if TYPE_CHECKING:
    from franka_sim.world.scene.config import RigConfig

SUMMARY = "runs a program or a policy once for each seed of a scene, on parallel rigs, and reports its success rate"
_MOST_SEEDS = 1_000_000
_SAVE_SHARE = 0.05  # of the time that may go into rewriting the results, in a run of very many seeds
_QUICK_SAVE = 0.05  # s of CPU time, up to which the results are rewritten after every run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--scene", required=True, metavar="NAME|FILE", help="as for the server")
    add("--seeds", type=_seeds, required=True, help="0:100 is 0 to 99; also a list, such as 3,7,20:30")
    names = f"draw a value for each seed; repeatable. Names: {', '.join(variations.NAMES)}. Or `real`"
    add("--vary", action="append", default=[], metavar="NAME=LOW:HIGH", help=names)
    add("--edges", action="store_true", help="then find where the program stops passing, for each name of --vary")
    add("--jobs", type=values.whole(1, 4096), metavar="N", help="rigs at a time (one for each CPU and 500 MB)")
    longest = "kill a run after this much robot time, or wall time with --real-time (%(default)s)"
    add("--timeout", type=values.ticks, default="120s", metavar="TIME", help=longest)
    add("--out", type=values.path, default="eval-results", metavar="DIR", help="the results' folder (%(default)s)")
    add(
        "--robot-time",
        type=values.ticks,
        metavar="TIME",
        help="end each run at this robot time, and score it as it stands",
    )
    add("--videos", nargs="?", const="", metavar="CAMERA", help="film each failed run (the scene's first camera)")
    add("--no-recordings", action="store_true", help="keep no recording and no plot of a failed run")
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("--resume", action="store_true", help="keep the folder's results, and run only the seeds that they lack")
    earlier("--restart", action="store_true", help="start afresh, and move the folder's results to DIR/earlier")
    add("--min-rate", type=values.number(0, 1), default=1.0, metavar="R", help="exit with 1 below this rate (1)")
    add("--allow-reflexes", action="store_true", help="a run may succeed in spite of a reflex or an incident")
    add("--max-share", type=values.number(0, MOST_SHARE), metavar="S", help="a run fails above this share of a limit")
    add("--real-time", action="store_true", help="run on the wall clock, not in lockstep")
    add("--server-args", type=shlex.split, default=[], metavar="FLAGS", help="more flags, as --server-args='--desk'")
    add(
        "--ray",
        metavar="ADDRESS",
        help="run on this Ray cluster; `auto` finds a local one. Each node needs this package, and the program and "
        "the scene at the same paths. Ray runs rigs at a low priority, so start a busy node with RAY_worker_niceness=0",
    )
    policy_options.add_arguments(parser)
    add("command", nargs=argparse.REMAINDER, action=values.RestOfLine, default=[], metavar="-- COMMAND...")


def run(args: argparse.Namespace) -> int:
    policy_options.check(args)
    vary = _ranges(args.vary, args.edges, has_packets=not args.policy)
    standby = None
    if not (args.ray or args.policy):
        with contextlib.suppress(FrankaSimStartupError, OSError):  # a runner tries again, and tells
            standby = Standby()  # the first rig loads its modules while we read the scene
    try:
        return _run(args, vary, standby)
    finally:
        if standby:
            standby.discard()


def _load(scene: str) -> "RigConfig":
    with without_collecting():
        from franka_sim.world.scene.loader import load_scene

        return load_scene(scene)


def _run(args: argparse.Namespace, vary: dict[str, list[float]], standby: Standby | None) -> int:
    rig = _load(args.scene)
    if "--no-api" in args.server_args:
        raise SetupError("--server-args: an evaluation needs the control API, so leave out --no-api")
    flags = ["--scene", args.scene, *([] if args.real_time else ["--lockstep"]), *args.server_args]
    policy = policy_options.policy_of(args, flags) if args.policy else None
    command = policy_options.words_of(policy, args.allow_reflexes) if policy else args.command
    flags += ["--spine"] if rig.preset.base and not policy else []
    camera = _camera(args.videos, rig)
    timeout = args.timeout / 1000
    limits = (args.max_share, args.robot_time)
    job = Job(command, flags, timeout, os.getcwd(), *limits, camera, args.allow_reflexes, vary, not args.no_recordings)
    earlier: Earlier = "resume" if args.resume else "discard" if args.restart else "set aside"
    results = Results(args.out, _setup(args.scene, job), args.seeds, earlier, args.allow_reflexes, args.edges, camera)
    _stop_on_signals()
    try:
        results.save()  # so that no kill, however early, leaves an earlier verdict in this one's place
        if results.set_aside:
            _say(f"the earlier results have moved to {results.set_aside}; --resume continues results instead")
        if rig.scene.task is None:
            end = "the policy runs all its steps" if policy else "the program exits with 0"
            _say(f"{args.scene} has no task, so a run succeeds if {end}")
        if done := len(args.seeds) - len(results.missing):
            _say(f"resuming: {done} of {len(args.seeds)} seeds are in {results.json}")
        for episode, problem in results.film():
            _say(f"{episode.trial.name}: {f'no video: {problem}' if problem else 'filmed from its recording'}")
        if not results.finished:
            probes = max(SCAN_STEPS, len(args.seeds)) * len(vary) if args.edges else 0
            _evaluate(_workers(args, job, max(len(results.missing), probes), standby, policy), results, job)
    except KeyboardInterrupt:
        seeds = f"with {len(results.missing)} seeds to go; add --resume to run them"
        _say(f"interrupted {seeds if results.missing or not args.edges else 'in the search; add --resume to go on'}")
    except SimError as error:
        raise SetupError(f"a rig failed: {error}. Add --resume to run the remaining seeds") from None
    finally:
        results.save()
        _report(results)
    return int(not results.passed(args.min_rate)) if results.finished else 130


def _ranges(texts: list[str], edges: bool, has_packets: bool = True) -> dict[str, list[float]]:
    def acts(name: str, span: variations.Span) -> bool:  # or else is the user's own, which a rig refuses
        return has_packets or variations.variation(name).subject != "network" or not variations.is_from_real(name, span)

    try:
        ranges = {name: list(span) for name, span in variations.parse_ranges(texts).items() if acts(name, span)}
    except Invalid as error:
        raise SetupError(f"--vary {str(error).removeprefix('vary').lstrip('.: ')}") from None
    if edges and not any(low < high for low, high in ranges.values()):
        raise SetupError("--edges needs a range to search, such as --vary payload=0:3")
    return ranges


def _report(results: Results) -> None:
    if nearest := closest(results.episodes):
        _say(f"closest to a limit: {nearest}")
    _say("\n".join([*results.details(), f"page: {results.page}"]))
    print(*results.verdict(), results.json, results.junit, sep="\n")


def _camera(asked: str | None, rig: "RigConfig") -> str | None:
    if asked is None:
        return None
    require("datasets", "--videos")
    from franka_sim.world.sensors.mounts import BASE_CAMERAS

    usual = [*rig.scene.cameras, rig.preset.camera, *map(rig.preset.wrist_camera, rig.preset.arms)]
    if asked and asked not in usual and not (rig.preset.base and asked in BASE_CAMERAS):
        raise SetupError(f"--videos: there is no camera {asked!r}; try {', '.join(dict.fromkeys(usual))}")
    return asked or usual[0]


def _workers(
    args: argparse.Namespace, job: Job, most: int, standby: Standby | None, policy: Policy | None
) -> list[EpisodeRunner]:
    if args.ray:
        return ray_workers(args.ray, job, args.jobs, most, policy)
    return local_workers(job, args.jobs, most, standby, policy)


def _evaluate(workers: list[EpisodeRunner], results: Results, job: Job) -> None:
    _stop_on_signals()  # again, because Ray takes SIGTERM when it connects
    to_run = len(results.missing)
    earlier = len(results.episodes)
    began = time.monotonic()
    count = 0
    next_save = 0.0

    def report(done: Run) -> None:
        nonlocal count, next_save
        count += 1
        episode = done.episode
        if (now := time.monotonic()) >= next_save:
            used = time.thread_time()
            results.save()
            took = time.thread_time() - used
            next_save = now + took / _SAVE_SHARE if took > _QUICK_SAVE else now
        drawn = variations.describe({name: value for name, value in episode.values.items() if name in job.vary})
        run = f"seed {episode.seed}{f' ({drawn})' * bool(drawn)}: {episode.outcome}"
        if episode.probe:
            _say(f"[edges] {run}" + f": {why(episode, job.allow_reflexes)}" * bool(episode.reason))
            return
        left = (now - began) / count * (to_run - count)
        mishap = episode.mishaps[0].splitlines()[0] if episode.mishaps else ""
        cause = f": {episode.reason}" * bool(episode.reason) + f" after {mishap}" * (mishap not in episode.reason)
        log = f" ({results.log_path(episode)})" if cause else ""
        _say(f"[{earlier + count}/{earlier + to_run}, {left:.0f} s left] {run}{cause}{log}")

    run_all(workers, results.rounds(), results.add, report)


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
    from franka_sim.apps.evaluation.inputs import digests, server_digests
    from franka_sim.cli.server.options import parse_options

    rig = parse_options(job.server_args, {}).rig
    return {
        "scene": scene,
        "command": job.command,
        "server_args": job.server_args,
        "timeout": job.timeout,
        "max_share": job.max_share,
        "robot_time": job.robot_time,
        "files": digests([scene, *job.command]),
        "vary": {name: list(span) for name, span in job.vary.items()},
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
