"""Runs a command beside a local Ray cluster, whose address replaces the word ADDRESS.

Usage: with_ray_cluster.py COMMAND...
"""

import os
import subprocess
import sys

import ray

os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 - at the default of 15, rigs starve on a busy host
address = ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1").address_info["gcs_address"]
sys.exit(subprocess.run([address if word == "ADDRESS" else word for word in sys.argv[1:]]).returncode)
