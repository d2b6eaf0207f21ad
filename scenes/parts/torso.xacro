<?xml version="1.0"?>
<!-- The Duo mount with its two tilted arms, and the spine and head of the mobile rig. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="mounted_arm" params="side s">
    <xacro:arm p="${side}_$(arg arm)_" type="$(arg arm)"/>
    <xacro:weld child="${side}_$(arg arm)_link0" parent="mount" at="0.037 ${s * 0.05018} 0.05"
                rpy="${s * -0.89334809} -0.17456074 ${s * -0.46334506}"/>
  </xacro:macro>

  <xacro:macro name="duo_mount" params="parent">
    <link name="mount">
      <xacro:weight kg="4.093846" at="-0.011817 -0.00005 0.044431" inertia="0.022432 1.4e-6 -0.001572 0.016419 -1.4e-6 0.021741"/>
      <xacro:block size="0.192 0.26 0.04" at="-0.018 0 -0.011" look="dark"/>
      <xacro:block size="0.21 0.14 0.166" at="-0.008 0 0.092"/>
      <xacro:block size="0.192 0.288 0.05" at="-0.018 0 -0.006" look=""/>
      <xacro:block size="0.231 0.252 0.156" at="0.002 0 0.097" look=""/>
    </link>
    <xacro:weld child="mount" parent="${parent}"/>
    <xacro:mounted_arm side="left" s="1"/>
    <xacro:mounted_arm side="right" s="-1"/>
  </xacro:macro>

  <xacro:macro name="spine" params="">
    <link name="franka_spine">
      <xacro:weight kg="21.909124" at="0.042358 0.000378 0.495198" inertia="3.338968 -0.000643 0.299963 3.32456 -0.004488 0.281489"/>
      <xacro:block size="0.155 0.3 1.111" at="0.0715 0 0.5555" solid="true"/>
      <xacro:block size="0.117 0.3 0.305" at="-0.0645 0 0.1525" look="grey" solid="true"/>
      <xacro:block size="0.004 0.16 1.04" at="0.15 0 0.56" look="dark"/>
    </link>
    <xacro:weld child="franka_spine" parent="base_link" at="0.138289 0 0.35"/>
    <link name="franka_spine_mounting_point">
      <xacro:weight kg="0.01" at="0 0 0" inertia="1e-4 0 0 1e-4 0 1e-4"/>
    </link>
    <joint name="franka_spine_vertical_joint" type="prismatic">
      <parent link="franka_spine"/><child link="franka_spine_mounting_point"/>
      <origin xyz="0.266711 0 0.1"/><axis xyz="0 0 1"/>
      <limit lower="0" upper="0.85" velocity="0.1" effort="2000"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="head" params="">
    <link name="head_link">
      <xacro:weight kg="0.350865" at="0 0 0" inertia="0.00302 -0.000022 0.000162 0.003067 -0.000058 0.000161"/>
      <xacro:limb r="0.016" a="${[0, 0, 0.01]}" b="${[0.01, 0, 0.22]}" look="grey"/>
      <xacro:block size="0.034 0.095 0.028" at="0.03 -0.0155 0.227" rpy="0 0.7156 0" look="dark"/>
      <xacro:limb r="0.04" a="${[0.003, 0, 0.019]}" b="${[0.009, -0.005, 0.218]}" look=""/>
      <xacro:block size="0.035 0.081 0.031" at="0.034 -0.022 0.233" look=""/>
    </link>
    <xacro:weld child="head_link" parent="mount" at="0 0 0.167"/>
    <xacro:frame name="head_camera_mounting_point" parent="head_link" at="0.0498 -0.02 0.2345" rpy="0 0.7156 0"/>
  </xacro:macro>
</robot>
