<!-- Two rooms, from y = -1.6 to 1.6: one from x = -1.2 to 2.6, and one from 2.7 to 4.8. The door between them stands
     open. The wall at y = -1.6 is cut low, so that one can look in. -->
<mujoco model="walls">
  <default>
    <geom type="box" rgba="0.93 0.91 0.86 1"/>
    <default class="drawn"><geom contype="0" conaffinity="0"/></default>
  </default>
  <worldbody>
    <body name="walls">
      <geom size="3.1 0.05 1.1" pos="1.8 1.65 1.1"/>
      <geom size="3.1 0.05 0.25" pos="1.8 -1.65 0.25"/>
      <geom size="0.05 1.6 1.1" pos="-1.25 0 1.1"/>
      <geom size="0.05 1.6 1.1" pos="4.85 0 1.1"/>
      <geom size="0.05 0.55 1.1" pos="2.65 1.05 1.1" rgba="0.78 0.83 0.8 1"/>
      <geom size="0.05 0.55 1.1" pos="2.65 -1.05 1.1" rgba="0.78 0.83 0.8 1"/>
      <geom size="0.05 0.5 0.08" pos="2.65 0 2.12" rgba="0.78 0.83 0.8 1"/>
      <geom name="door" size="0.02 0.49 0.99" pos="2.79 1.0 1.04" euler="0 0 -7" rgba="0.6 0.43 0.28 1"/>
      <!-- The door's frame, a window and a picture. -->
      <geom class="drawn" size="0.054 0.035 1.02" pos="2.65 0.534 1.02" rgba="0.6 0.43 0.28 1"/>
      <geom class="drawn" size="0.054 0.035 1.02" pos="2.65 -0.534 1.02" rgba="0.6 0.43 0.28 1"/>
      <geom class="drawn" size="0.054 0.569 0.035" pos="2.65 0 2.074" rgba="0.6 0.43 0.28 1"/>
      <geom class="drawn" size="0.65 0.01 0.5" pos="0.1 1.6 1.5" rgba="1 1 1 1"/>
      <geom class="drawn" size="0.28 0.014 0.45" pos="-0.21 1.6 1.5" rgba="0.62 0.8 0.98 1"/>
      <geom class="drawn" size="0.28 0.014 0.45" pos="0.41 1.6 1.5" rgba="0.62 0.8 0.98 1"/>
      <geom class="drawn" size="0.01 0.25 0.32" pos="2.6 -1.08 1.5" rgba="0.85 0.68 0.3 1"/>
    </body>
  </worldbody>
</mujoco>
