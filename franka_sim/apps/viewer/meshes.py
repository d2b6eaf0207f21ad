"""MuJoCo's geoms as meshes for the browser."""

import mujoco
import numpy as np
import trimesh
from PIL import Image

_CREASE = 0.6  # rad from which an edge stays sharp


def geom_mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    """A geom's mesh in its body's frame, or None for a plane or a height field."""
    kind = mujoco.mjtGeom(int(model.geom_type[geom])).name.removeprefix("mjGEOM_")
    size = model.geom_size[geom]
    if kind == "MESH":
        source = model.mesh(model.geom_dataid[geom])
        vertices = model.mesh_vert[source.vertadr[0] :][: source.vertnum[0]]
        mesh = trimesh.Trimesh(vertices, model.mesh_face[source.faceadr[0] :][: source.facenum[0]])
    elif kind == "BOX":
        mesh = trimesh.creation.box(2 * size)
    elif kind == "CYLINDER":
        mesh = trimesh.creation.cylinder(size[0], 2 * size[1], sections=32)
    elif kind == "CAPSULE":
        mesh = trimesh.creation.capsule(2 * size[1], size[0], count=(16, 16))
    elif kind in ("SPHERE", "ELLIPSOID"):
        mesh = trimesh.creation.icosphere(3).apply_scale(size[0] if kind == "SPHERE" else size)
    else:
        return None
    return _placed(model, geom, _creased(mesh) if kind in ("MESH", "BOX", "CYLINDER") else mesh)


def texture_of(model: mujoco.MjModel, geom: int) -> int:
    """The id of the texture that a mesh is wrapped in, or -1."""
    material = model.geom_matid[geom]
    is_mesh = model.geom_type[geom] == int(mujoco.mjtGeom.mjGEOM_MESH)
    if material < 0 or not is_mesh or model.mesh_texcoordadr[model.geom_dataid[geom]] < 0:
        return -1
    return int(model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)])


def textured_mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh:
    source = model.mesh(model.geom_dataid[geom])
    pixels = model.tex(texture_of(model, geom)).data
    faces = slice(source.faceadr[0], source.faceadr[0] + source.facenum[0])
    corners = model.mesh_vert[source.vertadr[0] + model.mesh_face[faces].ravel()]
    uv = model.mesh_texcoord[source.texcoordadr[0] + model.mesh_facetexcoord[faces].ravel()] * (1, -1) + (0, 1)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(pixels), metallicFactor=0.0)
    visual = trimesh.visual.TextureVisuals(uv, material)
    mesh = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), visual=visual, process=False)
    return _placed(model, geom, mesh)


def _placed(model: mujoco.MjModel, geom: int, mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    pose = trimesh.transformations.quaternion_matrix(model.geom_quat[geom])
    pose[:3, 3] = model.geom_pos[geom]
    return mesh.apply_transform(pose)


def _creased(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    """The mesh with its vertices split along sharp edges, because the browser averages the normals at each vertex."""
    normals = np.repeat(mesh.face_normals, 3, axis=0)  # of each corner's face
    corners = mesh.faces.ravel()
    sums = np.zeros((len(mesh.vertices), 3))
    np.add.at(sums, corners, normals)
    leans = np.einsum("ij,ij->i", normals, trimesh.util.unitize(sums)[corners]) < np.cos(_CREASE / 2)
    sharp = np.isin(corners, corners[leans])
    sides = np.where(sharp[:, None], np.rint(normals / _CREASE), 0)
    keys, faces = np.unique(np.column_stack([corners, sides]).astype(int), axis=0, return_inverse=True)
    return trimesh.Trimesh(mesh.vertices[keys[:, 0]], faces.reshape(-1, 3), process=False)
