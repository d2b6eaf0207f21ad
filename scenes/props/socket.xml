<!-- A block with a square hole, 20.5 mm across and 35 mm deep. Its origin is the middle of its underside. -->
<mujoco model="socket">
  <worldbody>
    <body name="block">
      <geom type="box" size="0.04 0.04 0.0025" pos="0 0 0.0025"/>
      <geom type="box" size="0.014875 0.04 0.0175" pos="0.025125 0 0.0225"/>
      <geom type="box" size="0.014875 0.04 0.0175" pos="-0.025125 0 0.0225"/>
      <geom type="box" size="0.01025 0.014875 0.0175" pos="0 0.025125 0.0225"/>
      <geom type="box" size="0.01025 0.014875 0.0175" pos="0 -0.025125 0.0225"/>
    </body>
  </worldbody>
</mujoco>
