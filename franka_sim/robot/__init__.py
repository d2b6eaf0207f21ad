"""The robot: its wire protocol, its description, its firmware and its grippers."""
