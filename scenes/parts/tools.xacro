<?xml version="1.0"?>
<!-- The end effectors. The Franka Hand's body inertial is solved so that, with the fingers open, the whole equals Desk's preset:
     0.73 kg at (-0.01, 0, 0.03) in the flange frame, inertia diag(0.001, 0.0025, 0.0017). -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="finger" params="p n side yaw">
    <link name="${p}${side}finger">
      <xacro:weight kg="0.0291" at="0 0.015285 0.0219675" inertia="8.49e-6 0 0 8.53e-6 -1.06e-6 1.77e-6"/>
      <xacro:block size="0.022 0.015 0.02" at="0 0.0185 0.011" look="grey" solid="true"/>
      <xacro:block size="0.0175 0.007 0.0235" at="0 0.0159 0.02835" rpy="${pi / 6} 0 0" look="grey" solid="true"/>
      <xacro:block size="0.0175 0.0152 0.0185" at="0 0.0076 0.04525" look="dark" solid="true"/>
    </link>
    <joint name="${p}finger_joint${n}" type="prismatic">
      <parent link="${p}hand"/><child link="${p}${side}finger"/>
      <origin xyz="0 0 0.0584" rpy="0 0 ${yaw}"/><axis xyz="0 1 0"/>
      <limit lower="0" upper="0.04" velocity="0.2" effort="100"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="franka_hand" params="p flange">
    <link name="${p}hand">
      <xacro:weight kg="0.6718" at="-0.007683655 -0.007683655 0.025636516"
                    inertia="0.001391536 -0.000746838 0.000022524 0.00156934 0.000022524 0.001512251"/>
      <xacro:drum r="0.032" length="0.012" at="0 0 0.006" look="grey"/>
      <xacro:limb r="0.028" a="${[0, -0.074, 0.036]}" b="${[0, 0.074, 0.036]}"/>
      <xacro:block size="0.044 0.19 0.026" at="0 0 0.053"/>
      <xacro:block size="0.064 0.204 0.075" at="0 -0.002 0.0285" look=""/>
      <xacro:block size="0.01 0.06 0.026" at="0 -0.074 -0.014" look=""/>
    </link>
    <xacro:weld child="${p}hand" parent="${flange}" rpy="0 0 ${-pi / 4}"/>
    <xacro:frame name="${p}hand_tcp" parent="${p}hand" at="0 0 0.1034"/>
    <xacro:finger p="${p}" n="1" side="left" yaw="0"/>
    <xacro:finger p="${p}" n="2" side="right" yaw="${pi}"/>
  </xacro:macro>

  <!-- The vacuum gripper. Its mass and length are those of the cobot pump in franka_description. -->
  <xacro:macro name="cobot_pump" params="p flange">
    <link name="${p}pump_housing">
      <xacro:drum r="0.045" length="0.075" at="0 0 0.0375" solid="true"/>
      <xacro:drum r="0.008" length="0.02" at="0 0 0.085" look="grey"/>
    </link>
    <xacro:weld child="${p}pump_housing" parent="${p}cobot_pump"/>
    <link name="${p}cobot_pump">
      <xacro:weight kg="1.01" at="0 0 0.063" inertia="0.001 0 0 0.001 0 0.001"/>
      <xacro:drum r="0.02" length="0.01" at="0 0 0.1" look="dark" solid="true"/>
    </link>
    <xacro:weld child="${p}cobot_pump" parent="${flange}"/>
    <xacro:frame name="${p}cobot_pump_tcp" parent="${p}cobot_pump" at="0 0 0.105"/>
  </xacro:macro>
</robot>
