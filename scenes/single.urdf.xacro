<?xml version="1.0"?>
<!-- One arm with its hand. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="fr3">
  <xacro:include filename="parts/shapes.xacro"/>
  <xacro:include filename="parts/tools.xacro"/>
  <xacro:include filename="parts/arm.xacro"/>
  <xacro:arg name="arm" default="fr3"/>
  <xacro:arg name="hand" default="true"/>
  <xacro:arg name="prefix" default="$(arg arm)_"/>

  <xacro:arm p="$(arg prefix)" type="$(arg arm)"/>
</robot>
