# A Franka Hand's state, on /ROLE/hand/state of a converted capture.

uint32 message_id  # The gripper's number for this state
float64 width  # Opening, in m
float64 max_width  # Widest opening, in m
uint8 is_grasped  # 1 while it holds an object, or else 0
uint16 temperature  # In degrees Celsius
float64 arrived  # When it was captured, in s since `began` in the file's metadata
