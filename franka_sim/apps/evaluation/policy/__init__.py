"""`eval --policy`: a policy on an openpi or a GR00T server moves the rig, in the place of a program."""
