<!-- A table 0.7 m high. Its origin is on the floor, under its middle. -->
<mujoco model="table">
  <default><geom type="box" size="0.025 0.025 0.335"/></default>
  <worldbody>
    <body name="table">
      <geom size="0.65 0.3 0.015" pos="0 0 0.685"/>
      <geom pos="0.6 0.25 0.335"/>
      <geom pos="0.6 -0.25 0.335"/>
      <geom pos="-0.6 0.25 0.335"/>
      <geom pos="-0.6 -0.25 0.335"/>
    </body>
  </worldbody>
</mujoco>
