"""A twin that follows another rig's joint positions."""
