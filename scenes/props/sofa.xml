<!-- A sofa that faces +y. Its origin is the middle of its underside. -->
<mujoco model="sofa">
  <default><geom type="box" rgba="0.86 0.84 0.76 1"/></default>
  <worldbody>
    <body name="sofa">
      <geom size="0.7 0.3 0.21" pos="0 0.06 0.21"/>
      <geom size="0.7 0.09 0.4" pos="0 -0.29 0.4"/>
      <geom size="0.08 0.38 0.3" pos="0.78 0 0.3"/>
      <geom size="0.08 0.38 0.3" pos="-0.78 0 0.3"/>
    </body>
  </worldbody>
</mujoco>
