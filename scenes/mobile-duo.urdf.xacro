<?xml version="1.0"?>
<!-- The Mobile FR3 Duo. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="mobile_fr3_duo">
  <xacro:include filename="parts/shapes.xacro"/>
  <xacro:include filename="parts/tools.xacro"/>
  <xacro:include filename="parts/arm.xacro"/>
  <xacro:include filename="parts/torso.xacro"/>
  <xacro:include filename="parts/base.xacro"/>
  <xacro:arg name="arm" default="fr3v2"/>
  <xacro:arg name="hand" default="false"/>

  <xacro:tmr/>
  <xacro:spine/>
  <xacro:duo_mount parent="franka_spine_mounting_point"/>
  <xacro:head/>
</robot>
