<!-- A low bookcase that faces -y, with a lamp. It collides as one box. Its origin is the middle of its underside. -->
<mujoco model="shelf">
  <default>
    <geom type="box"/>
    <default class="drawn"><geom contype="0" conaffinity="0"/></default>
  </default>
  <worldbody>
    <body name="shelf">
      <geom size="0.45 0.15 0.45" pos="0 0 0.45" rgba="0.5 0.34 0.22 1"/>
      <geom class="drawn" size="0.41 0.002 0.18" pos="0 -0.15 0.25" rgba="0.22 0.15 0.1 1"/>
      <geom class="drawn" size="0.41 0.002 0.18" pos="0 -0.15 0.67" rgba="0.22 0.15 0.1 1"/>
      <geom class="drawn" size="0.16 0.004 0.13" pos="-0.23 -0.15 0.62" rgba="0.85 0.78 0.55 1"/>
      <geom class="drawn" size="0.2 0.004 0.14" pos="0.18 -0.15 0.21" rgba="0.35 0.5 0.7 1"/>
      <geom class="drawn" type="cylinder" size="0.015 0.12" pos="0.25 0 1.02" rgba="0.2 0.2 0.2 1"/>
      <geom class="drawn" type="cylinder" size="0.12 0.09" pos="0.25 0 1.22" rgba="1 0.93 0.7 1"/>
    </body>
  </worldbody>
</mujoco>
