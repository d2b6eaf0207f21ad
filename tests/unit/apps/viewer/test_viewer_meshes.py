"""The meshes that the browser gets, which it shades by averaging the normals at each vertex."""

import mujoco
import numpy as np

from franka_sim.apps.viewer.meshes import geom_mesh

MODEL = '<mujoco><worldbody><geom type="cylinder" size="1 1"/><geom type="box" size="1 2 3"/></worldbody></mujoco>'


def test_a_drum_is_smooth_all_around_with_sharp_rims_and_a_box_is_sharp():
    model = mujoco.MjModel.from_xml_string(MODEL)
    drum, box = (geom_mesh(model, geom) for geom in range(2))
    is_side = np.abs(drum.face_normals[:, 2]) < 0.5
    side, caps = set(drum.faces[is_side].ravel()), set(drum.faces[~is_side].ravel())
    assert len(side) == is_side.sum() and not side & caps and len(box.vertices) == 24
