"""Runs a command beside a local Ray cluster, whose address replaces the word ADDRESS.

Usage: with_ray_cluster.py COMMAND...
"""

import subprocess
import sys

import ray

address = ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1").address_info["gcs_address"]
sys.exit(subprocess.run([address if word == "ADDRESS" else word for word in sys.argv[1:]]).returncode)
