"""Watches a mobile rig for what its robots raise no error for: tipping, slipping and hard contacts."""
