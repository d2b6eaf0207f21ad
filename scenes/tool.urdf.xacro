<?xml version="1.0"?>
<!-- One tool alone, to be put on an arm. Its root is that arm's flange. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="tool">
  <xacro:include filename="parts/shapes.xacro"/>
  <xacro:include filename="parts/tools.xacro"/>
  <xacro:include filename="parts/robotiq.xacro"/>
  <xacro:arg name="prefix" default=""/>

  <link name="$(arg flange)"/>
  <xacro:call macro="$(arg macro)" p="$(arg prefix)" flange="$(arg flange)"/>
</robot>
