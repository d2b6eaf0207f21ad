<?xml version="1.0"?>
<!-- The Robotiq 2F-85. Pivots, masses and joint names are those of ros2_robotiq_gripper, with the base's mass raised so that the whole
     has the manual's 925 g. Shapes, centres of mass and inertias are ours. Each finger is a parallelogram, so the pads stay parallel. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- A bar from the link's origin to (x, z). -->
  <xacro:macro name="robotiq_bar" params="name kg x z width look">
    <link name="${name}">
      <xacro:weight kg="${kg}" at="${x / 2} 0 ${z / 2}" inertia="${kg * 2.5e-4} 0 0 ${kg * 2.5e-4} 0 ${kg * 1.5e-4}"/>
      <xacro:block size="0.009 ${width} ${hypot(x, z) + 0.008}" at="${x / 2} 0 ${z / 2}" rpy="0 ${atan2(x, z)} 0" look="${look}" solid="true"/>
    </link>
  </xacro:macro>

  <!-- With a ratio, it follows the left knuckle. -->
  <xacro:macro name="robotiq_pivot" params="name parent x z ratio r:=^">
    <joint name="${name}_joint" type="${'continuous' if ratio else 'revolute'}">
      <parent link="${parent}_link"/><child link="${name}_link"/>
      <origin xyz="${x} 0 ${z}"/><axis xyz="0 -1 0"/>
      <xacro:if value="${ratio != 0}"><mimic joint="${r}left_knuckle_joint" multiplier="${ratio}"/></xacro:if>
      <xacro:if value="${ratio == 0}"><limit lower="0" upper="0.8" velocity="1.8" effort="50"/></xacro:if>
    </joint>
  </xacro:macro>

  <xacro:macro name="robotiq_finger" params="r f s">
    <xacro:robotiq_bar name="${f}knuckle_link" kg="0.0138" x="${s * 0.0315}" z="-0.0038" width="0.018" look="grey"/>
    <xacro:robotiq_pivot name="${f}knuckle" parent="${r}base" x="${s * 0.0306}" z="0.0549" ratio="${min(s, 0)}"/>
    <xacro:robotiq_bar name="${f}finger_link" kg="0.0426" x="${s * 0.00566}" z="0.04722" width="0.027" look="dark"/>
    <xacro:weld child="${f}finger_link" parent="${f}knuckle_link" at="${s * 0.0315} 0 -0.0038"/>
    <xacro:robotiq_bar name="${f}inner_knuckle_link" kg="0.0297" x="${s * 0.03716}" z="0.04342" width="0.039" look="dark"/>
    <xacro:robotiq_pivot name="${f}inner_knuckle" parent="${r}base" x="${s * 0.0127}" z="0.06142" ratio="${s}"/>
    <link name="${f}finger_tip_link">
      <xacro:weight kg="0.0427" at="${s * -0.015} 0 0.018" inertia="1.1e-5 0 0 1.1e-5 0 4e-6"/>
      <xacro:block size="0.026 0.015 0.011" at="${s * -0.009} 0 0.004" rpy="0 ${s * 0.35} 0" look="dark" solid="true"/>
      <xacro:block size="0.007 0.015 0.04" at="${s * -0.0155} 0 0.026" look="dark"/>
      <xacro:block size="0.0078 0.022 0.0375" at="${s * -0.02136} 0 0.0324" look="grey" solid="true"/>
    </link>
    <xacro:robotiq_pivot name="${f}finger_tip" parent="${f}finger" x="${s * 0.00566}" z="0.04722" ratio="${-s}"/>
  </xacro:macro>

  <!-- Its fingers open the same way as a Franka Hand's, and its TCP is between the closed pads. -->
  <xacro:macro name="robotiq_2f85" params="p flange">
    <xacro:property name="r" value="${p}robotiq_85_"/>
    <link name="${r}base_link">
      <xacro:weight kg="0.6674" at="0 0 0.033" inertia="5.1e-4 0 0 5.1e-4 0 4.7e-4"/>
      <xacro:drum r="0.0375" length="0.04" at="0 0 0.02" look="dark" solid="true"/>
      <xacro:block size="0.075 0.06 0.034" at="0 0 0.055" look="dark" solid="true"/>
    </link>
    <xacro:weld child="${r}base_link" parent="${flange}" rpy="0 0 ${pi / 4}"/>
    <xacro:frame name="${r}tcp" parent="${r}base_link" at="0 0 0.1442" rpy="0 0 ${-pi / 2}"/>
    <xacro:robotiq_finger r="${r}" f="${r}left_" s="1"/>
    <xacro:robotiq_finger r="${r}" f="${r}right_" s="-1"/>
  </xacro:macro>
</robot>
