"""A whole calibration: each arm, the hands and the base, and the files that hold their figures.

`-o lab.toml` writes lab.toml and the plot lab.png, or with several arms lab.left.toml, lab.left.png and so on. Given a
capture, a recording, --scene or --gravity, it also writes lab.scene.toml. If the robot was configured for an end
effector of another mass than the rig's tool, that goes to lab.tool.json, in Desk's format. No file is overwritten but
an earlier plot of its own. If nothing can be determined, the command exits with 2.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.files.outputs import Output, Picture
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration import responses, result
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.calibration.fit import PARAMETERS, Fit, fit
from franka_sim.apps.calibration.inputs import Inputs
from franka_sim.apps.calibration.logs import WANTED
from franka_sim.apps.calibration.responses import Figure
from franka_sim.apps.calibration.site import FittedArm, Hints, Site
from franka_sim.apps.recording.readers import open_run
from franka_sim.robot.description.dynamics import ArmDynamics
from franka_sim.world.scene.dynamics import read_dynamics, shipped_dynamics

log = logging.getLogger(__name__)

_OF_ARMS = ("stiffness", *PARAMETERS)
FIGURES = (*_OF_ARMS, "hand", "base")
_FREE_OF_LOAD = {"stiffness", "tracking_lag"}  # the figures that a wrong load leaves as they are


@dataclass(frozen=True)
class Job:
    """The options of one calibration, as `franka-sim calibrate --help` describes them."""

    clients: Mapping[Path, Client]  # by log
    hints: Hints
    role: str | None
    end_effector: Inertial | str | None
    start: Path | None
    names: Sequence[str]  # of FIGURES
    hold_out: bool
    out: Path
    plot: Path | None

    def outputs(self, role: str = "") -> tuple[Output, Picture]:
        """An arm's dynamics file and picture, checked. With several arms, their names get the role."""
        out, plot = (_beside(each, role) for each in (self.out, self.plot or self.out.with_suffix(".png")))
        read = [*self.clients, *filter(None, [self.start])]
        return Output(out, "--out", inputs=read).check(), Picture(plot, "--plot", "calibration", [*read, out])


def calibrate(job: Job) -> None:
    """Prints the report, and writes the files. A device that the runs cannot determine does not hold up the others."""
    job.outputs()  # before the reading and the fit, which take a while
    given = read_dynamics(job.start) if job.start else None
    hints = replace(job.hints, robot=job.hints.robot or (given.robot if given else None))
    sites = []
    for path in job.clients:
        log.info("reading %s", path)
        sites.append(Site(open_run(path, WANTED), hints))
    rigs = [site for site in sites if site.has_rig]
    if job.role and not rigs:
        raise SetupError("--role is for recordings, captures and --scene, and none is given")
    first = (rigs or sites)[0]
    by_role: dict[str, list[Site]] = {}
    for site in rigs or sites:
        for role in site.roles(job.role):
            by_role.setdefault(role, []).append(site)
    if strange := by_role.keys() - first.description.roles:
        raise SetupError(f"the runs must be of one rig, and {first.run.path} has no {min(strange)}; or give --scene")
    arms = {role: own for role, own in by_role.items() if role in first.description.arms}
    loose = [site for site in sites if rigs and site not in rigs]
    if len(arms) != 1 and (loose or hints.gravity is not None):
        raise SetupError(f"a CSV log and --gravity are for one arm; choose it with --role: {' or '.join(arms)}")
    files = {role: job.outputs(role * (len(arms) > 1)) for role in arms if set(job.names) & set(_OF_ARMS)}
    has_scene = rigs or hints.gravity is not None
    scene = Output(_beside(job.out, "scene"), "--out", inputs=[*job.clients]).check() if has_scene else None

    figures = _responses(job, first, by_role)
    fitted: dict[str, FittedArm] = {}
    failures: list[SetupError] = []
    for role, (out, picture) in files.items():
        if len(by_role) > 1:
            print(f"\n== {role}", flush=True)
        try:
            inputs = Inputs([*arms[role], *loose], role, hints.robot)
            fitted[role] = _fit_arm(job, inputs, given, out, picture)
        except _Unwritten:
            raise
        except SetupError as error:
            failures.append(error)
            if rigs:
                print(f"{role} is not fitted: {error}")
    if not fitted and all(each.value is None for each in figures.values()):
        reasons = "; ".join(f"{name}: {each.words}" for name, each in figures.items())
        raise failures[0] if failures else SetupError(f"the runs determine none of it: {reasons or 'see --only'}")
    if scene:
        _write_scene(job, scene, first, fitted, figures)


class _Unwritten(SetupError):
    """A result could not be written, which is no fault of the logs."""


def _responses(job: Job, first: Site, by_role: Mapping[str, Sequence[Site]]) -> dict[str, Figure]:
    """The hands' and the base's figures by their keys in a scene, as far as the runs have those devices."""
    figures = {}
    hands = [
        (site.run, site.logged(role) or role, arm.tool)
        for role, sites in by_role.items()
        for site in sites
        if site.run.has_events and (arm := site.description.arms.get(role)) and arm.has_franka_hand and arm.tool
    ]
    if hands and "hand" in job.names:
        figures["hand.delay"] = responses.hand_delay([each for hand in hands for each in responses.hand_delays(*hand)])
    if (base := first.description.base) and base.role in by_role and "base" in job.names:
        drives = [each for site in by_role[base.role] for each in responses.drives_of(site.run, base.role)]
        found = responses.base_response(drives, first.config.scene.base)
        figures |= {f"base.{key}": each for key, each in found.items()}
    return figures


def _fit_arm(job: Job, inputs: Inputs, given: ArmDynamics | None, out: Output, picture: Picture) -> FittedArm:
    names = [name for name in job.names if name in _OF_ARMS]
    start = given or shipped_dynamics(inputs.family)
    if start.robot != inputs.family:
        raise SetupError(f"--start {job.start} is for robot {start.robot}, and the logs are of {inputs.family}")
    needs_load = not _FREE_OF_LOAD.issuperset(names)
    replays = inputs.replays(job.clients, job.end_effector, job.hold_out, start, needs_load)
    measured = inputs.measure_stiffness(start) if "stiffness" in names else start
    # Offsets that nobody has measured would pass for friction, so they are fitted even where they cannot be kept.
    is_unmeasured = not start.torque_offset and all(each.setup.is_known for each in inputs.logs)
    is_wanted = "torque_offset" in names
    fitted = fit(replays, measured, [*names, *["torque_offset"] * (is_unmeasured and needs_load)], inputs.doubts)
    if "torque_offset" in fitted.uncertainty and (inputs.is_load_open or not is_wanted):
        errors = fitted.uncertainty | {"torque_offset": np.full(7, np.nan)}
        kept = replace(fitted.dynamics, torque_offset=start.torque_offset or (0.0,) * 7)
        fitted = Fit(kept, {name: each for name, each in errors.items() if name in names})
    dynamics = result.with_sources(fitted, measured, [path.name for path in job.clients])
    print("\n".join([*inputs.notes, "", *result.report(replays, start, fitted)]))
    if "stiffness" in names:
        how = "kept, as it needs theta and tau_J" if measured is start else dynamics.sources["stiffness"]
        print(f"\nstiffness: {how}")
    text = result.as_toml(dynamics)
    try:
        _write(out, text, "dynamics file")
        print(f"\nwrote {out.path}; load it with --dynamics")
        result.draw(replays, dynamics, picture)
    except SetupError as error:
        raise _Unwritten(*error.args) from None
    print(f"wrote {picture.path}")
    return FittedArm(out.path, inputs.gravity, min(inputs.flanges, key=lambda each: each.carried.mass))


def _write_scene(
    job: Job, out: Output, site: Site, arms: Mapping[str, FittedArm], figures: Mapping[str, Figure]
) -> None:
    tables = {"hand": site.config.scene.hand, "base": site.config.scene.base}
    lines = []
    for name, figure in figures.items():
        table, key = name.split(".")
        if figure.value is not None:
            tables[table] = replace(tables[table], **{key: round(figure.value, 4)})  # type: ignore[type-var]
        how = "not determined, and kept: " * (figure.value is None)
        lines.append(f"{name:<11}{getattr(tables[table], key):.4f} s  {how}{figure.words}")
    print("\n".join(["", *lines]))
    tools = {role: arm.dynamics.with_suffix(".tool.json") for role, arm in arms.items() if site.lacks_tool(role, arm)}
    for role, path in tools.items():
        _write(Output(path, "--out", inputs=[*job.clients]), arms[role].flange.desk_file(), "end effector")
        print(f"wrote {path}")
    text, notes = site.as_scene(arms, tools, **tables)  # type: ignore[arg-type]
    _write(out, "".join(f"# {line}\n" for line in ("From franka-sim calibrate.", *lines, *notes)) + text, "scene")
    print("\n".join([f"wrote {out.path}; load it with --scene", *(f"note: {each}" for each in notes)]))


def _write(out: Output, text: str, kind: str) -> None:
    try:
        out.write(text)
    except SetupError:
        print(f"\nthe {kind} that could not be written:\n\n{text}")
        raise


def _beside(path: Path, word: str) -> Path:
    return path.with_suffix(f".{word}{path.suffix}") if word else path
