# Where everything in the scene is, on /sim/world of a recording.
# `joints` in the `about` of the file's metadata names the positions, each with its count of numbers.

float64[] positions  # Of all joints and objects, in rad or m. A free body has x, y, z and a quaternion, w first
float64[] looks  # Poses of furniture, in m and as quaternions, then colours and lights. It may be empty
uint32 held  # Time for which the task's goal has held, in ms
