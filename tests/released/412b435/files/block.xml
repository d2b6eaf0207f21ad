<mujoco>
  <worldbody>
    <body><geom type="box" size="0.03 0.02 0.02" mass="0.25" rgba="1 0 0 1"/></body>
  </worldbody>
</mujoco>
