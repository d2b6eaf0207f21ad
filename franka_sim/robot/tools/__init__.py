"""The kinds of gripper. Each owns its description, physics, firmware and channels; kinds.py lists them."""
