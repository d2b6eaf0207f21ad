# A RobotState with its times, on /ROLE/state of a converted capture. A field that was not captured is 0.
# The names are libfranka's, in lower case. Poses are 4x4 matrices and inertias 3x3, both column-major.

uint64 message_id  # Robot time in ms
float64[16] o_t_ee  # Measured pose of the end effector in the base frame, in m. A mobile base gives its odometry
float64[16] o_t_ee_d  # Desired pose of the end effector in the base frame, in m
float64[16] f_t_ee  # Pose of the end effector in the flange frame, in m
float64[16] ee_t_k  # Pose of the stiffness frame in the end effector's frame, in m
float64[16] f_t_ne  # Pose of the nominal end effector in the flange frame, in m
float64[16] ne_t_ee  # Pose of the end effector in the nominal end effector's frame, in m
float64 m_ee  # Mass of the end effector, in kg
float64[9] i_ee  # Inertia of the end effector about its centre of mass, in kg m^2
float64[3] f_x_cee  # Centre of mass of the end effector in the flange frame, in m
float64 m_load  # Mass of the load, in kg
float64[9] i_load  # Inertia of the load about its centre of mass, in kg m^2
float64[3] f_x_cload  # Centre of mass of the load in the flange frame, in m
float64[2] elbow  # Angle of joint 3 in rad, and the side of joint 4 as 1, 0 or -1
float64[2] elbow_d  # Desired elbow, in the same form
float64[7] tau_j  # Measured joint torques, in Nm
float64[7] tau_j_d  # Desired joint torques without gravity, in Nm
float64[7] dtau_j  # Rates of the measured joint torques, in Nm/s
float64[7] q  # Measured joint angles, in rad
float64[7] q_d  # Desired joint angles, in rad
float64[7] dq  # Measured joint velocities, in rad/s
float64[7] dq_d  # Desired joint velocities, in rad/s
float64[7] ddq_d  # Desired joint accelerations, in rad/s^2
float64[7] joint_contact  # 1 for each joint past its contact threshold, or else 0
float64[6] cartesian_contact  # The same for each axis of the wrench
float64[7] joint_collision  # 1 for each joint that has passed its collision threshold, or else 0
float64[6] cartesian_collision  # The same for each axis of the wrench
float64[7] tau_ext_hat_filtered  # Estimated external joint torques, in Nm
float64[6] o_f_ext_hat_k  # Estimated external wrench in the base frame, in N and Nm
float64[6] k_f_ext_hat_k  # The same in the stiffness frame, in N and Nm
float64[6] o_dp_ee_d  # Desired twist of the end effector in the base frame, in m/s and rad/s
float64[3] o_ddp_o  # Gravity in the base frame, in m/s^2
float64[2] elbow_c  # Commanded angle of joint 3 in rad, and the side of joint 4
float64[2] delbow_c  # Commanded velocity of the elbow, in rad/s
float64[2] ddelbow_c  # Commanded acceleration of the elbow, in rad/s^2
float64[16] o_t_ee_c  # Commanded pose of the end effector in the base frame, in m
float64[6] o_dp_ee_c  # Commanded twist of the end effector in the base frame, in m/s and rad/s
float64[6] o_ddp_ee_c  # Commanded acceleration of the end effector in the base frame, in m/s^2 and rad/s^2
float64[7] theta  # Motor angles, in rad
float64[7] dtheta  # Motor velocities, in rad/s
float64[18] accelerometer_top  # x, y and z of each of the six upper accelerometers, in m/s^2
float64[18] accelerometer_bottom  # x, y and z of each of the six lower accelerometers, in m/s^2
uint8 motion_generator_mode  # 0 idle, 1 joint position, 2 joint velocity, 3 Cartesian position, 4 Cartesian velocity, 5 none
uint8 controller_mode  # 0 joint impedance, 1 Cartesian impedance, 2 the client's torques, 3 other
uint8[41] errors  # 1 for each present error, in the order of libfranka's research_interface::robot::Error
uint8[41] reflex_reason  # 1 for each error that ended the last motion, in that order
uint8 robot_mode  # 0 other, 1 idle, 2 move, 3 guiding, 4 reflex, 5 user stopped, 6 automatic error recovery
float64 control_command_success_rate  # Share of the last 100 commands that came in time, from 0 to 1
uint32 lost_in_a_row  # Count of the motion's commands that have been lost since the last one came
uint32 connected  # 1 while a client is connected, or else 0
uint32 mirrored  # 0 if nothing mirrors this robot, 1 for the twin's state, 2 for that of the mirror's source
float64 arrived  # When it was captured, in s since `began` in the file's metadata
float64 answered  # When its first answer was captured, in s since `began`, or NaN
