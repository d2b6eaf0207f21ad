"""Run in an environment that has lerobot: prints what it makes of a dataset. Usage: load_in_lerobot.py REPO_ID ROOT"""

import json
import sys

from lerobot.datasets.lerobot_dataset import LeRobotDataset

dataset = LeRobotDataset(sys.argv[1], root=sys.argv[2], video_backend="pyav", delta_timestamps={"action": [0, 1 / 30]})
samples = []
for episode in dataset.meta.episodes:
    for index in (episode["dataset_from_index"], episode["dataset_to_index"] - 1):
        sample = dataset[index]
        summary = {
            name: sample[name].tolist() for name in ("episode_index", "next.reward", "next.done", "observation.state")
        }
        image = sample["observation.images.front"]
        samples.append(
            summary
            | {
                "task": sample["task"],
                "image": [*image.shape, image.mean().item()],
                "action": list(sample["action"].shape),
            }
        )
shapes = {name: list(stats["mean"].shape) for name, stats in dataset.meta.stats.items()}
print(json.dumps({"frames": len(dataset), "samples": samples, "stats": shapes}))
