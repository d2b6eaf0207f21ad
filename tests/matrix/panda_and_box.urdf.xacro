<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="panda_and_box">
  <xacro:include filename="../../scenes/parts/shapes.xacro"/>
  <xacro:include filename="../../scenes/parts/tools.xacro"/>
  <xacro:include filename="../../scenes/parts/arm.xacro"/>
  <xacro:arm p="panda_" type="panda"/>
  <link name="box">
    <xacro:weight kg="0.5" at="0 0 0" inertia="0.002 0 0 0.002 0 0.001"/>
    <xacro:block size="0.1 0.1 0.2" at="0 0 0" solid="true"/>
  </link>
  <joint name="box" type="floating"><parent link="panda_link0"/><child link="box"/><origin xyz="0.4 0 0.1"/></joint>
</robot>
