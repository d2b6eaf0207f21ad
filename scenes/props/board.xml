<!-- A whiteboard with three marks, which are only drawn. Its origin is the middle of its top. -->
<mujoco model="board">
  <worldbody>
    <body name="board">
      <geom type="box" size="0.14 0.22 0.02" pos="0 0 -0.02" rgba="0.92 0.93 0.94 1"/>
      <geom type="cylinder" size="0.015 0.0003" pos="0.05 -0.12 0" rgba="0.1 0.2 0.6 1" contype="0" conaffinity="0"/>
      <geom type="cylinder" size="0.015 0.0003" pos="-0.05 0 0" rgba="0.1 0.2 0.6 1" contype="0" conaffinity="0"/>
      <geom type="cylinder" size="0.015 0.0003" pos="0.05 0.12 0" rgba="0.1 0.2 0.6 1" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
</mujoco>
