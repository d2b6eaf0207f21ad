<!-- A bowl, 16 cm across and 5.5 cm high. Its origin is the middle of its underside. -->
<mujoco model="bowl">
  <worldbody>
    <body name="bowl">
      <geom type="cylinder" size="0.052 0.003" pos="0 0 0.003" mass="0.1"/>
      <replicate count="24" euler="0 0 15">
        <geom type="box" size="0.002 0.0105 0.029" pos="0.064 0 0.0285" euler="0 30 0" mass="0.005"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
