"""Run where lerobot is installed: saves an untrained policy for a dataset. Usage: save_policy.py REPO_ID ROOT OUT"""

import sys

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors

dataset = LeRobotDataset(sys.argv[1], root=sys.argv[2], video_backend="pyav")
depth = dataset[3]["observation.images.front_depth"]
print("depth", float(depth[..., 120, 160]), "pose", dataset[3]["observation.end_effector"].tolist())
for key in [key for key in dataset.meta.features if key.endswith(("_depth", "effort", "end_effector"))]:
    del dataset.meta.features[key]
config = ACTConfig(device="cpu", pretrained_backbone_weights=None, dim_model=32, n_encoder_layers=1, use_vae=False)
for part in (
    make_policy(config, ds_meta=dataset.meta),
    *make_pre_post_processors(config, dataset_stats=dataset.meta.stats),
):
    part.save_pretrained(sys.argv[3])
