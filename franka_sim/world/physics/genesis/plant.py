"""The plant on Genesis.

Genesis computes the dynamics, contacts, joint stops and the fingers' gearing, in double precision at 1 ms. The motors,
gears, sensors, tyres, scene layouts and rendering are shared with the plant on MuJoCo.

Each of Genesis's getters and setters costs a good part of a step. So a tick works on views of the solver's arrays:
one copy in, one step, and one copy out.
"""

from collections.abc import Callable, Mapping, Sequence

import genesis as gs
import mujoco
import numpy as np
import torch
from genesis.utils.misc import qd_to_torch

from franka_sim._util.compiled.program import Program, Step
from franka_sim._util.rigid import Inertial, Matrix
from franka_sim.robot.description.robots import Description
from franka_sim.world.physics.cup import Wrench
from franka_sim.world.physics.drives import ArmVariation, Drives
from franka_sim.world.physics.genesis.releases import contact_geoms, note_written, stepper
from franka_sim.world.physics.genesis.scene import (
    NO_MASS,
    build_scene,
    check_surfaces,
    refuse_unsupported,
    start_genesis,
)
from franka_sim.world.physics.plant import Plant
from franka_sim.world.physics.props import Props
from franka_sim.world.physics.terms import Diverged, Ids


class GenesisPlant(Plant):
    """Steps the composed model with Genesis's rigid solver, and copies each result into MuJoCo's data."""

    varies_props = False

    def __init__(
        self,
        description: Description,
        drives: Drives,
        floor: float,
        props: Props,
        gpu: bool,
        report: Callable[[str], None],
    ) -> None:
        super().__init__(description, drives, floor, props)
        self._known = b""
        """The fingerprint of the state that the engine has worked on. Any other was written from outside."""
        model, data = self.model, self.data
        refuse_unsupported(model)
        check_surfaces(props, model, self.stage)
        start_genesis(gpu)
        report("building the scene and compiling its step")
        self._scene, self._geoms = build_scene(self._composed.spec, model, gpu)
        self._solver = solver = self._scene.rigid_solver
        dofs, collider = solver.dyn_state.dofs, solver.collider.collider_state
        self._force = _view(dofs.ctrl_force)
        self._applied = torch.from_numpy(data.qfrc_applied)
        self._outputs = [_view(array) for array in (solver.rigid_info.qpos, dofs.vel, dofs.acc)]
        self._errors = qd_to_torch(solver._errno, copy=False)
        self._count = qd_to_torch(collider.n_contacts, copy=False)
        self._order = _view(collider.contact_sort_idx)
        self._pairs = [_view(geoms) for geoms in contact_geoms(collider.contact_data)]
        self._points, self._contact_forces = _view(collider.contact_data.pos), _view(collider.contact_data.force)
        self._step = stepper(solver)
        self._furniture = np.flatnonzero(model.body_mocapid >= 0)
        self._cups = [self.suction(role) for role, tool in description.tools.items() if tool.cup]
        self._roll = Program(self._rolling())
        report("compiling resets, pushes and payloads")
        self._warm_up(next(iter(description.arms)))

    def preparing(self) -> Step:
        """Does nothing ahead, because Genesis steps in one piece."""
        return ()

    def contacts(self) -> Ids:
        return np.asarray(self._geoms[torch.stack(self._pairs, dim=1)[self._order[: int(self._count)]].cpu().numpy()])

    def attach_payload(self, role: str, payload: Inertial) -> None:
        super().attach_payload(role, payload)
        link = self.model.body(f"{role}_payload").id
        self._solver.set_links_mass(max(payload.mass, NO_MASS), link)
        self._solver.set_links_COM(payload.com, link)
        self._solver.set_links_inertia(payload.inertia + NO_MASS / 1000 * np.eye(3), link)

    def rewind(
        self,
        joints: Mapping[str, float],
        base: Sequence[float],
        seed: int,
        arms: Mapping[str, ArmVariation] | None = None,
    ) -> None:
        super().rewind(joints, base, seed, arms)
        self._solver.__setstate__(self._fresh)
        self._set_payloads(dict(self._payloads))

    def remember(self) -> Callable[[], None]:
        recall_model = super().remember()
        solver, known = self._solver.__getstate__(), self._known

        def recall() -> None:
            recall_model()
            self._solver.__setstate__(solver)
            self._write_armatures()
            self._known = known

        return recall

    def _warm_up(self, arm: str) -> None:
        """Uses every kernel, so that none compiles during a motion."""
        self._fresh = self._solver.__getstate__()
        self._apply([(1, np.zeros(3), np.zeros(3), np.zeros(3))])
        self._advance()
        self.attach_payload(arm, Inertial())
        self._set_payloads({})

    def _advancing(self) -> Step:
        return self._try_advance

    def _try_advance(self) -> None:
        try:
            self._advance()
        except (Diverged, mujoco.FatalError) as error:
            self._fail(error)

    def _forget_state(self) -> None:
        self._known = b""

    def _fingerprint(self) -> bytes:
        return b"".join(self._state)

    def _advance(self) -> None:
        model, data = self.model, self.data
        solver = self._solver
        if self._fingerprint() != self._known:
            self._write_state()
        # Poses, velocities and sensors are of the step's start, as MuJoCo leaves them. None of this is dynamics.
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        if self._cups or self.chassis:  # cups and tyres reach across a gap, at which Genesis finds no contact
            mujoco.mj_collision(model, data)
        self._roll()
        self._force.copy_(self._applied)
        wrenches = [wrench for cup in self._cups for wrench in cup.wrenches()]
        if self._forces.acting.on:
            wrenches += [
                (body, data.xipos[body], wrench[:3], wrench[3:])
                for body, wrench in enumerate(data.xfrc_applied)
                if wrench.any()
            ]
        if wrenches:
            self._apply(wrenches)
        self._step()
        if wrenches:
            solver.clear_external_force()
        if self._errors.item():
            try:
                solver.check_errno()
            except gs.GenesisException as error:
                raise Diverged(f"Genesis says: {error}") from None
        self.contact_log.buffer.values = self._contact_rows()
        after = torch.cat(self._outputs).cpu().numpy()
        data.qacc = after[model.nq + model.nv :]
        data.flg_rnepost = False
        mujoco.mj_sensorAcc(model, data)
        data.qpos, data.qvel = after[: model.nq], after[model.nq : model.nq + model.nv]
        self._known = self._fingerprint()

    def _contact_rows(self) -> Matrix:
        if not (count := int(self._count)):
            return np.empty(0)
        order = self._order[:count].cpu().numpy()
        first, second, points, forces = (
            each.cpu().numpy()[order] for each in (*self._pairs, self._points, self._contact_forces)
        )
        return np.column_stack([self._geoms[first], self._geoms[second], points, forces]).ravel()

    def _fall_back(self) -> None:
        super()._fall_back()
        self._solver.__setstate__(self._fresh)
        self._set_payloads(dict(self._payloads))

    def _write_state(self) -> None:
        solver = self._solver
        data = self.data
        links = solver.dyn_info.links
        for array, values in ((links.pos, data.mocap_pos), (links.quat, data.mocap_quat)):
            qd_to_torch(array, copy=False)[self._furniture] = torch.from_numpy(values).to(gs.device)
            note_written(solver, array)
        self._write_armatures()
        solver.set_qpos(data.qpos)
        solver.set_dofs_velocity(data.qvel)

    def _write_armatures(self) -> None:
        """Passes on what `hold_base` has changed."""
        array = self._solver.dyn_info.dofs.armature
        theirs, ours = qd_to_torch(array, copy=False), torch.from_numpy(self.model.dof_armature).to(gs.device)
        if not torch.allclose(theirs, ours, rtol=1e-3):  # Genesis has read them as rounded text
            theirs[:] = ours
            note_written(self._solver, array)

    def _apply(self, wrenches: Sequence[Wrench]) -> None:
        for link, point, force, torque in wrenches:
            self._solver.apply_links_external_wrench(force, torque, int(link), pos=point)


def _view(array: object) -> torch.Tensor:
    """A tensor that shares its memory with a solver's array, for the one environment that there is."""
    return qd_to_torch(array, transpose=True, copy=False)[0]
