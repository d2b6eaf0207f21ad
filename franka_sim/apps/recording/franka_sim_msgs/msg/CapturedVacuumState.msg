# A vacuum gripper's state, on /ROLE/vacuum/state of a converted capture.

uint32 message_id  # The gripper's number for this state
uint8 in_control_range  # 1 while the vacuum is at its set-point, or else 0
uint8 part_detached  # 1 once a part has come off, or else 0
uint8 part_present  # 1 while it holds a part, or else 0
uint8 device_status  # 0 green, 1 yellow, 2 orange, 3 red
int32 actual_power  # The pump's power, in percent
int32 vacuum  # In mbar
float64 arrived  # When it was captured, in s since `began` in the file's metadata
