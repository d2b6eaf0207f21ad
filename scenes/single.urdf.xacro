<?xml version="1.0"?>
<!-- One FR3 with its hand. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="fr3">
  <xacro:include filename="parts/shapes.xacro"/>
  <xacro:include filename="parts/hand.xacro"/>
  <xacro:include filename="parts/arm.xacro"/>
  <xacro:arg name="hand" default="true"/>

  <xacro:arm p="fr3_" type="fr3" hand="$(arg hand)"/>
</robot>
