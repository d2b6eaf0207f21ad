"""A user's own rigid tool, from a mesh, a URDF or an MJCF file, as a URDF to put on a flange."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, combined, transform
from franka_sim.robot.description.elements import add_link, hung_on, set_inertial, weld
from franka_sim.robot.description.files import MESH_SUFFIXES, MJCF_SUFFIXES, OwnTool
from franka_sim.robot.description.meshes import resolve_meshes
from franka_sim.robot.description.mjcf import read_mjcf
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.solids import obj_file, read_solid, stored
from franka_sim.robot.description.sources import Variant, read_urdf
from franka_sim.robot.description.urdf import Link, Shape, Urdf

_LONGEST = 2.0  # m
_HEAVIEST = 3.0  # kg: the arm's payload


def read_own_tool(tool: OwnTool, prefix: str, flange: str, mesh_roots: Sequence[Path]) -> Urdf:
    """The tool as a URDF whose root is `flange`, and whose other names start with `prefix`."""
    path = Path(tool.file)
    robot = Element("robot")
    root = f"{prefix}body"
    packages = Packages(path, mesh_roots)
    own_tcp = None
    if path.suffix.lower() in MESH_SUFFIXES:
        add_link(robot, replace(read_solid(path, tool.scale, tool.mass, _LONGEST), name=root))
    elif path.suffix.lower() in MJCF_SUFFIXES:
        own_tcp = _add_mjcf(robot, path, root)
    else:
        urdf = Urdf(read_urdf(path, packages, Variant()))
        robot = _prefixed(urdf.element, prefix)
        root = prefix + urdf.root()
    urdf = hung_on(flange, robot, root, transform(tool.position, tool.rpy))
    if own_tcp is not None:
        weld(urdf, root, Link(f"{root}_tcp"), own_tcp)
    if tool.tcp or any(tool.tcp_rpy):
        weld(urdf, flange, Link(f"{prefix}given_tcp"), transform(tool.tcp or (0, 0, 0), tool.tcp_rpy))
    resolve_meshes(urdf, packages)
    _weigh(urdf, tool.mass)
    return urdf


def _prefixed(robot: Element, prefix: str) -> Element:
    for element in robot.iterfind("*"):
        if element.tag in ("link", "joint"):
            element.set("name", prefix + element.get("name", ""))
    for tag, attribute in (("parent", "link"), ("child", "link"), ("mimic", "joint")):
        for element in robot.iterfind(f"joint/{tag}"):
            element.set(attribute, prefix + element.get(attribute, ""))
    return robot


def _weigh(urdf: Urdf, wanted: float | None) -> None:
    """Scales all inertials to that mass in all."""
    if not (mass := sum(link.inertial.mass for link in urdf.links.values())):
        raise SetupError("it has no mass; give a link an <inertial>")
    if (wanted or mass) > _HEAVIEST:
        raise SetupError(f"it weighs {wanted or mass:.3g} kg, and an arm carries {_HEAVIEST:g}; give its true mass")
    for link in urdf.links.values() if wanted else ():
        set_inertial(urdf, link.name, link.inertial.scaled((wanted or mass) / mass))


def _add_mjcf(robot: Element, path: Path, name: str) -> Matrix | None:
    """Adds an MJCF file's bodies as one link, in their first pose. Returns the pose of a site named *tcp, if any."""
    import mujoco

    _, model = read_mjcf(path)
    data = mujoco.MjData(model)
    for address in model.jnt_qposadr[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]:
        data.qpos[address : address + 3] = 0  # where the file dropped it from
    mujoco.mj_kinematics(model, data)
    bodies = zip(model.body_mass.tolist(), model.body_inertia, data.xipos, data.ximat, strict=True)
    inertials = [Inertial(mass, inertia=np.diag(moments)).moved(_pose(*at)) for mass, moments, *at in bodies]
    link = Link(name, combined(inertials))
    for geom in map(model.geom, range(model.ngeom)):
        kind = mujoco.mjtGeom(int(geom.type[0])).name.removeprefix("mjGEOM_").lower()
        mesh = ""
        radius, half_length, _ = geom.size.tolist()
        sizes = {"box": tuple(2 * geom.size), "sphere": (radius,), "mesh": (1, 1, 1)}
        size = sizes.get(kind, (radius, 2 * half_length))
        if kind == "plane":
            continue
        if kind == "mesh":
            source = model.mesh(geom.dataid[0])
            vertices = model.mesh_vert[source.vertadr[0] :][: source.vertnum[0]]
            faces = model.mesh_face[source.faceadr[0] :][: source.facenum[0]]
            mesh = str(stored({"part.obj": obj_file(vertices, faces)}) / "part.obj")
        elif kind not in ("box", "sphere", "cylinder", "capsule"):
            raise SetupError(f"a tool cannot have a geom of the type {kind}; make it a mesh")
        colour = geom.rgba if geom.matid[0] < 0 else model.mat_rgba[geom.matid[0]]
        shape = Shape(kind, size, _pose(data.geom_xpos[geom.id], data.geom_xmat[geom.id]), tuple(colour.tolist()), mesh)
        link.collisions += [shape] if geom.contype[0] or geom.conaffinity[0] else []
        link.visuals += [shape] if geom.group[0] < 3 else []
    add_link(robot, link)
    tcps = (site for site in range(model.nsite) if model.site(site).name.lower().endswith("tcp"))
    return next((_pose(data.site_xpos[site], data.site_xmat[site]) for site in tcps), None)


def _pose(position: Matrix, rotation: Matrix) -> Matrix:
    pose = np.eye(4)
    pose[:3] = np.c_[rotation.reshape(3, 3), position]
    return pose
