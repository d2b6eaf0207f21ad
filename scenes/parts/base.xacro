<?xml version="1.0"?>
<!-- The TMR v0.2 base: two steered drive modules on one diagonal, two casters on the other. The rear pair
     hangs on a rocker. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="spinner" params="name parent child axis at:='0 0 0'">
    <joint name="${name}" type="continuous">
      <parent link="${parent}"/><child link="${child}"/>
      <origin xyz="${at}"/><axis xyz="${axis}"/><limit velocity="20" effort="500"/>
    </joint>
  </xacro:macro>

  <!-- s is 1 at the front and -1 at the rear. -->
  <xacro:macro name="drive_module" params="name n s parent at">
    <link name="${name}_fixed_link">
      <xacro:weight kg="7" at="-0.00019 ${s * 0.04522} 0.02947" inertia="0.070605 -0.000255 ${s * -0.000063} 0.034338 ${s * 0.002496} 0.089263"/>
    </link>
    <xacro:weld child="${name}_fixed_link" parent="${parent}" at="${at}"/>
    <link name="${name}_steering_link"><xacro:weight kg="2" at="0 0 0" inertia="0.001 0 0 0.001 0 0.001"/></link>
    <xacro:spinner name="tmrv0_2_joint_${n}" parent="${name}_fixed_link" child="${name}_steering_link" axis="0 0 1"/>
    <link name="${name}_link">
      <xacro:weight kg="2.5" at="0 0 0" inertia="0.001896 0 0 0.003125 0 0.001896"/>
      <xacro:drum r="0.05" length="0.04" at="0 0 0" rpy="${pi / 2} 0 0" look="dark" solid="true"/>
    </link>
    <xacro:spinner name="tmrv0_2_joint_${n + 1}" parent="${name}_steering_link" child="${name}_link" axis="0 1 0"/>
  </xacro:macro>

  <xacro:macro name="caster" params="name parent at">
    <link name="${name}_fixed_link">
      <xacro:weight kg="0.3" at="-0.02365 0.00005 -0.03651" inertia="0.000495 0 0.000209 0.000704 0 0.000484"/>
    </link>
    <xacro:weld child="${name}_fixed_link" parent="${parent}" at="${at}"/>
    <link name="${name}_steering_link"><xacro:weight kg="0.2" at="0 0 0" inertia="1e-4 0 0 1e-4 0 1e-4"/></link>
    <xacro:spinner name="${name}_steering_joint" parent="${name}_fixed_link" child="${name}_steering_link" axis="0 0 1"/>
    <link name="${name}_link">
      <xacro:weight kg="0.2" at="0 0 0" inertia="1e-4 0 0 1e-4 0 1e-4"/>
      <xacro:drum r="0.03" length="0.015" at="0 0 0" rpy="${pi / 2} 0 0" look="grey" solid="true"/>
    </link>
    <xacro:spinner name="${name}_joint" parent="${name}_steering_link" child="${name}_link" axis="0 1 0" at="-0.035 0 -0.05"/>
  </xacro:macro>

  <!-- One layer of the chassis: 0.8 x 0.58 with round corners, less an inset. -->
  <xacro:macro name="deck" params="z height look inset:=0">
    <xacro:block size="${0.8 - 2 * inset} 0.42 ${height}" at="0 0 ${z}" look="${look}"/>
    <xacro:block size="0.64 ${0.58 - 2 * inset} ${height}" at="0 0 ${z}" look="${look}"/>
    <xacro:drum r="${0.08 - inset}" length="${height}" at="0.32 0.21 ${z}" look="${look}"/>
    <xacro:drum r="${0.08 - inset}" length="${height}" at="0.32 -0.21 ${z}" look="${look}"/>
    <xacro:drum r="${0.08 - inset}" length="${height}" at="-0.32 0.21 ${z}" look="${look}"/>
    <xacro:drum r="${0.08 - inset}" length="${height}" at="-0.32 -0.21 ${z}" look="${look}"/>
  </xacro:macro>

  <xacro:macro name="tmr" params="">
    <link name="base_link">
      <xacro:weight kg="88.954183" at="0.006619 -0.00221 0.184355" inertia="3.245524 0.00706 -0.134604 4.162371 -0.010771 5.841473"/>
      <xacro:deck z="0.102" height="0.146" look="dark"/>
      <xacro:deck z="0.2775" height="0.145" look="white"/>
      <xacro:block size="0.56 0.36 0.03" at="0 0 0.19" look="dark"/>
      <xacro:block size="0.804 0.3 0.008" at="0 0 0.3" look="light"/>
      <xacro:drum r="0.04" length="0.03" at="0.3275 0.2175 0.19" look="yellow"/>
      <xacro:drum r="0.04" length="0.03" at="-0.3275 -0.2175 0.19" look="yellow"/>
      <xacro:block size="0.8 0.58 0.321" at="0 0 0.1895" look=""/>
    </link>
    <xacro:drive_module name="argo_drive_front" n="0" s="1" parent="base_link" at="0.3 -0.2 0.05"/>
    <link name="rocker_arm_link">
      <xacro:weight kg="5.183973" at="-0.000344 -0.021232 0.038239" inertia="0.067088 -0.000078 0.000042 0.023113 0.007148 0.081148"/>
    </link>
    <joint name="rocker_arm_joint" type="revolute">
      <parent link="base_link"/><child link="rocker_arm_link"/>
      <origin xyz="-0.3 0 0.0845"/><axis xyz="1 0 0"/><limit lower="-0.16" upper="0.18" velocity="20" effort="500"/>
    </joint>
    <xacro:drive_module name="argo_drive_rear" n="2" s="-1" parent="rocker_arm_link" at="0 0.2 -0.0345"/>
    <xacro:caster name="caster_front_left" parent="base_link" at="0.3 0.2 0.08"/>
    <xacro:caster name="caster_rear_right" parent="rocker_arm_link" at="0 -0.2 -0.0045"/>
  </xacro:macro>
</robot>
