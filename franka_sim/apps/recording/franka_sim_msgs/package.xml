<?xml version="1.0"?>
<package format="3">
  <name>franka_sim_msgs</name>
  <version>0.1.0</version>
  <description>The message types of franka-rig-sim's recordings and converted captures.</description>
  <!-- ROS requires these two. The project has no contact address, and states no licence. -->
  <maintainer email="nobody@example.invalid">The maintainers of franka-rig-sim</maintainer>
  <license>As franka-rig-sim</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
