"""Records home/me/turns: a short episode of DROID's own actions at 12 Hz, which turn joint 1."""

import gymnasium

images = {"cameras": ["wrist"], "width": 64, "height": 48}
recording = {"record": "me/turns", "dataset_dir": "home"}
with gymnasium.make("franka_sim.gym:FrankaSim/Droid-v0", control="droid", hz=12, **images, **recording) as env:
    env.reset(seed=0)
    for step in range(8):
        env.step([0.3 + step / 1000, 0, 0, 0, 0, 0, 0, 0])
