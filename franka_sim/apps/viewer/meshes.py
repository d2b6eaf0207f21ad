"""MuJoCo's geoms as meshes for the browser."""

from collections.abc import Sequence

import mujoco
import numpy as np
import trimesh
from PIL import Image

from franka_sim._util.rigid import Matrix, rotation_of

_CREASE = 0.6  # rad from which an edge stays sharp
_MOST_SIDES = 6  # smooth ones that meet at a vertex
_FLOOR = 15.0  # m from the origin to the edge of a textured floor
_ACROSS = np.array([(1, 2), (0, 2), (0, 1)])  # the axes of a face that looks along x, y or z


def geom_mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    """A geom's mesh in its body's frame, or None for a plane or a height field."""
    shape = _shape(model, geom)
    return None if shape is None else _placed(model, geom, shape)


def _shape(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    kind = _kind(model, geom)
    size = model.geom_size[geom]
    if kind == "MESH":
        source = model.mesh(model.geom_dataid[geom])
        vertices = model.mesh_vert[source.vertadr[0] :][: source.vertnum[0]]
        mesh = trimesh.Trimesh(vertices, model.mesh_face[source.faceadr[0] :][: source.facenum[0]])
    elif kind == "BOX":
        mesh = trimesh.creation.box(2 * size)
    elif kind == "CYLINDER":
        mesh = trimesh.creation.cylinder(size[0], 2 * size[1], sections=48)
    elif kind == "CAPSULE":
        mesh = trimesh.creation.capsule(2 * size[1], size[0], count=(16, 32))
    elif kind in ("SPHERE", "ELLIPSOID"):
        mesh = trimesh.creation.icosphere(3).apply_scale(size[0] if kind == "SPHERE" else size)
    else:
        return None
    return _creased(mesh) if kind in ("MESH", "BOX", "CYLINDER") else mesh


def texture_of(model: mujoco.MjModel, geom: int) -> int:
    """The id of a geom's texture, or -1."""
    material = model.geom_matid[geom]
    return -1 if material < 0 else int(model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)])


def textured_mesh(model: mujoco.MjModel, geom: int, tint: Sequence[float]) -> trimesh.Trimesh | None:
    """A geom's mesh with its texture, which is projected from six sides unless the mesh says where it goes."""
    texture = model.tex(texture_of(model, geom))
    is_flat = texture.type[0] == int(mujoco.mjtTexture.mjTEXTURE_2D)
    kind = _kind(model, geom)
    if kind == "PLANE":
        corners = _FLOOR * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, -1, 0), (1, 1, 0), (-1, 1, 0)])
        normals = np.tile((0, 0, 1), (6, 1))
        uv = corners[:, :2] * model.mat_texrepeat[model.geom_matid[geom]] / 2
    elif kind == "MESH" and is_flat and (source := model.mesh(model.geom_dataid[geom])).texcoordadr[0] >= 0:
        faces = slice(source.faceadr[0], source.faceadr[0] + source.facenum[0])
        corners = model.mesh_vert[source.vertadr[0] + model.mesh_face[faces].ravel()]
        normals = model.mesh_normal[model.mesh_normaladr[source.id] + model.mesh_facenormal[faces].ravel()]
        uv = model.mesh_texcoord[source.texcoordadr[0] + model.mesh_facetexcoord[faces].ravel()] * (1, -1) + (0, 1)
    elif (shape := _shape(model, geom)) is not None:
        corners = shape.vertices[shape.faces.ravel()]
        normals = _vertex_normals(shape)[shape.faces.ravel()]
        shares = (corners - shape.bounds[0]) / np.maximum(shape.extents, 1e-9)
        uv = np.take_along_axis(shares, _ACROSS[np.abs(shape.face_normals).argmax(axis=1).repeat(3)], axis=1)
    else:
        return None
    pixels = (texture.data if is_flat else texture.data[: texture.width[0]])[..., :3] * np.array(tint)
    image = Image.fromarray(pixels.astype(np.uint8))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, metallicFactor=0.0)
    visual = trimesh.visual.TextureVisuals(uv, material)
    triangles = np.arange(len(corners)).reshape(-1, 3)
    mesh = _placed(model, geom, trimesh.Trimesh(corners, triangles, visual=visual, process=False))
    mesh.vertex_normals = normals @ rotation_of(model.geom_quat[geom]).T
    return mesh


def _kind(model: mujoco.MjModel, geom: int) -> str:
    return str(mujoco.mjtGeom(int(model.geom_type[geom])).name.removeprefix("mjGEOM_"))


def _vertex_normals(mesh: trimesh.Trimesh) -> Matrix:
    sums = np.zeros((len(mesh.vertices), 3))
    np.add.at(sums, mesh.faces.ravel(), np.repeat(mesh.face_normals, 3, axis=0))
    return np.asarray(trimesh.util.unitize(sums))


def _placed(model: mujoco.MjModel, geom: int, mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    pose = trimesh.transformations.quaternion_matrix(model.geom_quat[geom])
    pose[:3, 3] = model.geom_pos[geom]
    return mesh.apply_transform(pose)


def _creased(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """The mesh with its vertices split along sharp edges, because the browser averages the normals at each vertex."""
    normals = np.repeat(mesh.face_normals, 3, axis=0)  # of each corner's face
    corners = mesh.faces.ravel()
    leaders = np.arange(len(corners))  # of each corner: the one whose vertex it shares
    left = leaders.copy()
    for _ in range(_MOST_SIDES):
        _, first, own = np.unique(corners[left], return_index=True, return_inverse=True)
        leading = left[first][own]
        joins = np.einsum("ij,ij->i", normals[left], normals[leading]) > np.cos(_CREASE)
        leaders[left[joins]] = leading[joins]
        left = left[~joins & (left != leading)]
    kept, faces = np.unique(leaders, return_inverse=True)
    return trimesh.Trimesh(mesh.vertices[corners[kept]], faces.reshape(-1, 3), process=False)
