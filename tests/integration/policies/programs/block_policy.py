"""Solves `droid` from what a DROID policy gets: it finds the block and the plate in the side camera's image.

It knows only what a calibrated station knows: the camera, the heights, the tool's length and where things may lie.
"""

import numpy as np

# Craig's a, d and alpha of the seven joints.
LINKS = [(0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0, 1)]
UP = np.array([0, 0, 1])


def frames(q):
    pose = np.eye(4)
    for (a, d, turn), angle in zip(LINKS, q, strict=True):
        c, s, ca = np.cos(angle), np.sin(angle), 1 - abs(turn)
        link = [[c, -s, 0, a], [s * ca, c * ca, -turn, -d * turn], [s * turn, c * turn, ca, d * ca], [0, 0, 0, 1]]
        yield (pose := pose @ link)


def flange(q):
    pose = list(frames(q))[-1].copy()
    pose[:3, 3] += 0.107 * pose[:3, 2]
    return pose


def solve(q, position, rotation):
    q = np.array(q, float)
    for _ in range(20):
        pose = flange(q)
        error = [*(position - pose[:3, 3]), *(np.cross(pose[:3, :3].T, rotation.T).sum(axis=0) / 2)]
        jacobian = np.transpose([[*np.cross(f[:3, 2], pose[:3, 3] - f[:3, 3]), *f[:3, 2]] for f in frames(q)])
        q += np.linalg.pinv(jacobian) @ error
    return q


class BlockPolicy:
    def __init__(self, calibration):
        self.known = calibration
        self.home = None

    def find(self, image, name):
        """The middle of what stands out from the table where that thing may lie, seen at its middle's height."""
        known = self.known
        (low, high), height = known[name]["region"], known[name]["height"]
        scale = image.shape[1] / known["size"][0]
        rows, columns = np.indices(image.shape[:2])
        rows = rows - (image.shape[0] - round(known["size"][1] * scale)) // 2
        pixels = np.stack([(columns + 0.5) / scale - 0.5, (rows + 0.5) / scale - 0.5, np.ones_like(rows)], axis=-1)
        camera = np.array(known["camera"])
        rays = pixels @ np.linalg.inv(known["matrix"]).T @ camera[:3, :3].T
        points = (camera[:3, 3] + rays * (height - camera[2, 3]) / rays[..., 2:])[..., :2]
        inside = ((points > low) & (points < high)).all(axis=-1)
        points, colours = points[inside], image[inside].astype(float)
        if name == "block":  # which is small, so that most of its region is table
            self.table = np.median(colours, axis=0)
        contrast = np.linalg.norm(colours - self.table, axis=1)
        found = points[contrast > 0.4 * np.sort(contrast)[-5]]
        near = np.linalg.norm(found - np.median(found, axis=0), axis=1) < known[name]["reach"]
        return np.array([*found[near].mean(axis=0), height])

    def plan(self, image, q):
        block, plate = self.find(image, "block"), self.find(image, "plate")
        grasp = block + UP * (self.known["tool"] + 0.012)
        drop = plate + UP * (self.known["tool"] + self.known["block"]["side"] / 2 + 0.025)
        # Each is a height above the place, the gripper, and the distance within which it counts as reached, in m.
        picking = [
            (0.1, 0, 0.01),
            (0.05, 0, 0.004),
            (0.025, 0, 0.008),
            (0, 0, 0.007),
            (0, 1, 1),
            (0, 1, 1),
            (0.1, 1, 0.03),
        ]
        placing = [(0.1, 1, 0.03), (0.04, 1, 0.02), (0, 1, 0.015), (0, 0, 1), (0.1, 0, 0)]
        self.goals = [(grasp + UP * height, *rest) for height, *rest in picking]
        self.goals += [(drop + UP * height, *rest) for height, *rest in placing]
        self.bias = np.zeros(7)

    def chunk(self, image, q, is_absolute, closure=None):
        """With the gripper's measured `closure`, from 0 to 1, each goal also waits for the fingers."""
        self.home = q if self.home is None else self.home
        if np.abs(q - self.home).max() < 0.01:
            self.plan(image, q)
        elif np.linalg.norm(flange(q)[:3, 3] - self.goals[0][0]) < self.goals[0][2] and (
            closure is None or (closure > self.known["gripped"]) == self.goals[0][1]
        ):
            del self.goals[0]
        place, grip, _ = self.goals[0]
        goal = solve(self.home, place, flange(self.home)[:3, :3])
        error = goal - q
        if np.abs(error).max() < 0.1 and not self.known.get("is_stiff"):  # friction and offsets hold a soft arm back
            self.bias = np.clip(self.bias + 0.15 * error, -0.03, 0.03)
        move = error / max(1, np.abs(error).max() / 0.3)
        steps = np.arange(15)[:, None]
        if is_absolute:
            arm = q + move * np.minimum(1, (steps + 1) / 9) + self.bias
        else:  # a push, and then time to come to rest, since the next observation has no velocities
            arm = (0.7 * move * (steps < 4) + self.bias) / 0.2
        return np.column_stack([arm, np.full(15, 0.3 + 0.4 * grip)])
