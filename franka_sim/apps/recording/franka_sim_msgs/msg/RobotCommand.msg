# A command that a robot accepted, on /ROLE/command of a recording.
# The names are libfranka's, in lower case. The pose is a 4x4 matrix, column-major.

uint64 message_id  # Robot time of the state that it answers, in ms
float64[7] q_c  # Commanded joint angles, in rad
float64[7] dq_c  # Commanded joint velocities, in rad/s
float64[16] o_t_ee_c  # Commanded pose of the end effector in the base frame, in m
float64[6] o_dp_ee_c  # Commanded twist of the end effector in the base frame, in m/s and rad/s
float64[2] elbow_c  # Commanded angle of joint 3 in rad, and the side of joint 4
uint8 valid_elbow  # 1 if elbow_c counts, or else 0
uint8 motion_generation_finished  # 1 in a motion's last command, or else 0
float64[7] tau_j_d  # Commanded joint torques without gravity, in Nm
uint8 torque_command_finished  # 1 in the last command of torque control, or else 0
