<!-- A whiteboard marker, 13 cm long and 2 cm thick, along x. Its origin is its middle. -->
<mujoco model="marker">
  <worldbody>
    <body name="marker">
      <geom type="capsule" size="0.01" fromto="-0.055 0 0 0.055 0 0" mass="0.02" rgba="0.92 0.92 0.92 1"/>
      <geom type="cylinder" size="0.0105" fromto="0.025 0 0 0.065 0 0" mass="0" contype="0" conaffinity="0" rgba="0.05 0.05 0.05 1"/>
      <geom type="cylinder" size="0.0103" fromto="-0.05 0 0 -0.01 0 0" mass="0" contype="0" conaffinity="0" rgba="0.1 0.2 0.7 1"/>
    </body>
  </worldbody>
</mujoco>
