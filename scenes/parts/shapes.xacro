<?xml version="1.0"?>
<!-- Shorthand for the built-in descriptions. A shape is drawn; with solid="true" it also collides,
     and with look="" it only collides. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <material name="white"><color rgba="0.93 0.93 0.93 1"/></material>
  <material name="grey"><color rgba="0.55 0.57 0.6 1"/></material>
  <material name="dark"><color rgba="0.13 0.14 0.16 1"/></material>
  <material name="light"><color rgba="0.25 0.85 0.55 1"/></material>
  <material name="yellow"><color rgba="0.95 0.76 0.1 1"/></material>

  <xacro:macro name="shape" params="at rpy look solid *form">
    <xacro:if value="${look != ''}">
      <visual>
        <origin xyz="${at}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="form"/></geometry>
        <material name="${look}"/>
      </visual>
    </xacro:if>
    <xacro:if value="${solid or look == ''}">
      <collision>
        <origin xyz="${at}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="form"/></geometry>
      </collision>
    </xacro:if>
  </xacro:macro>

  <xacro:macro name="block" params="size at rpy:='0 0 0' look:=white solid:=false">
    <xacro:shape at="${at}" rpy="${rpy}" look="${look}" solid="${solid}"><box size="${size}"/></xacro:shape>
  </xacro:macro>

  <!-- A cylinder along z unless turned. -->
  <xacro:macro name="drum" params="r length at rpy:='0 0 0' look:=white solid:=false">
    <xacro:shape at="${at}" rpy="${rpy}" look="${look}" solid="${solid}"><cylinder radius="${r}" length="${length}"/></xacro:shape>
  </xacro:macro>

  <!-- A capsule (URDF 1.1) between two points, each given as [x, y, z]. -->
  <xacro:macro name="limb" params="r a b look:=white solid:=false">
    <xacro:property name="x" value="${b[0] - a[0]}"/>
    <xacro:property name="y" value="${b[1] - a[1]}"/>
    <xacro:property name="z" value="${b[2] - a[2]}"/>
    <xacro:shape at="${a[0] + x / 2} ${a[1] + y / 2} ${a[2] + z / 2}" rpy="0 ${atan2(hypot(x, y), z)} ${atan2(y, x)}" look="${look}" solid="${solid}">
      <capsule radius="${r}" length="${hypot(x, y, z)}"/>
    </xacro:shape>
  </xacro:macro>

  <!-- inertia lists xx xy xz yy yz zz about the centre of mass. -->
  <xacro:macro name="weight" params="kg at inertia">
    <xacro:property name="i" value="${inertia.split()}"/>
    <inertial>
      <origin xyz="${at}"/>
      <mass value="${kg}"/>
      <inertia ixx="${i[0]}" ixy="${i[1]}" ixz="${i[2]}" iyy="${i[3]}" iyz="${i[4]}" izz="${i[5]}"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="weld" params="child parent at:='0 0 0' rpy:='0 0 0'">
    <joint name="${child}_fixed_joint" type="fixed">
      <parent link="${parent}"/><child link="${child}"/><origin xyz="${at}" rpy="${rpy}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="frame" params="name parent at:='0 0 0' rpy:='0 0 0'">
    <link name="${name}"/>
    <xacro:weld child="${name}" parent="${parent}" at="${at}" rpy="${rpy}"/>
  </xacro:macro>
</robot>
