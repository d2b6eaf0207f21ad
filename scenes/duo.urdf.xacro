<?xml version="1.0"?>
<!-- The stationary FR3 Duo. The stand under the mount is ours; its foot is on the floor, 0.5 m down. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="fr3_duo">
  <xacro:include filename="parts/shapes.xacro"/>
  <xacro:include filename="parts/tools.xacro"/>
  <xacro:include filename="parts/arm.xacro"/>
  <xacro:include filename="parts/torso.xacro"/>
  <xacro:arg name="arm" default="fr3v2"/>
  <xacro:arg name="hand" default="false"/>

  <link name="base">
    <xacro:block size="0.12 0.12 0.45" at="-0.03 0 -0.256" look="grey" solid="true"/>
    <xacro:block size="0.4 0.4 0.02" at="-0.03 0 -0.49" look="dark" solid="true"/>
  </link>
  <xacro:duo_mount parent="base"/>
</robot>
