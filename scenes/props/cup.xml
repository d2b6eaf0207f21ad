<!-- A cup, 9 cm across and 9 cm high. Its origin is the middle of its underside. -->
<mujoco model="cup">
  <worldbody>
    <body name="cup">
      <geom type="cylinder" size="0.044 0.004" pos="0 0 0.004" mass="0.1"/>
      <replicate count="20" euler="0 0 18">
        <geom type="box" size="0.002 0.0071 0.044" pos="0.043 0 0.046" mass="0.008"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
