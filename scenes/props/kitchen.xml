<!-- A counter 0.8 m high with a sink, and a fridge. They face -x. The origin is on the floor, 0.3 m from their backs. -->
<mujoco model="kitchen">
  <default>
    <geom type="box"/>
    <default class="steel"><geom contype="0" conaffinity="0" rgba="0.55 0.57 0.6 1"/></default>
  </default>
  <worldbody>
    <body name="kitchen">
      <geom size="0.28 1.25 0.385" pos="0.02 -0.35 0.385" rgba="0.3 0.38 0.48 1"/>
      <geom size="0.3 1.25 0.015" pos="0 -0.35 0.785" rgba="0.88 0.86 0.82 1"/>
      <geom size="0.3 0.33 0.85" pos="0 1.25 0.85" rgba="0.95 0.95 0.96 1"/>
      <geom class="steel" size="0.01 0.012 0.2" pos="-0.31 1.0 1.1"/>
      <geom class="steel" size="0.01 1.15 0.008" pos="-0.27 -0.35 0.68"/>
      <geom class="steel" size="0.18 0.25 0.002" pos="-0.02 -1.1 0.8"/>
      <geom class="steel" size="0.012 0.012 0.12" pos="0.22 -1.1 0.92"/>
      <geom class="steel" size="0.09 0.012 0.012" pos="0.14 -1.1 1.04"/>
    </body>
  </worldbody>
</mujoco>
