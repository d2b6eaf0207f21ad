"""A real rclpy node that plays messages as rosbag2 does, as bytes under their type's name, and subscribes to them.

It reads a JSON list of topics, types and bytes in hex from one file, and writes the fields that it got to another.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import rclpy

rclpy.init()
node = rclpy.create_node("player")
got = []
for topic, name, data in json.loads(Path(sys.argv[1]).read_text()):
    package, _, kind = name.split("/")
    message_type = getattr(importlib.import_module(f"{package}.msg"), kind)
    heard = []
    subscription = node.create_subscription(message_type, topic, heard.append, 10)
    publisher = node.create_publisher(message_type, topic, 10)
    while not heard:
        publisher.publish(bytes.fromhex(data))
        rclpy.spin_once(node, timeout_sec=0.1)
    got.append({field: np.array(getattr(heard[0], field)).tolist() for field in heard[0].get_fields_and_field_types()})
    node.destroy_subscription(subscription)
    node.destroy_publisher(publisher)
Path(sys.argv[2]).write_text(json.dumps(got))
