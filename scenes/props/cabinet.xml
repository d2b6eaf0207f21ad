<!-- A cabinet whose drawer opens along -x, with a handle to grip from above. Its origin is the middle of its underside. -->
<mujoco model="cabinet">
  <default><default class="wood"><geom rgba="0.62 0.45 0.3 1"/></default></default>
  <worldbody>
    <body name="case" childclass="wood">
      <geom type="box" size="0.13 0.16 0.04" pos="0 0 0.04"/>
      <geom type="box" size="0.13 0.16 0.008" pos="0 0 0.192"/>
      <geom type="box" size="0.13 0.008 0.052" pos="0 0.152 0.132"/>
      <geom type="box" size="0.13 0.008 0.052" pos="0 -0.152 0.132"/>
      <geom type="box" size="0.008 0.144 0.052" pos="0.122 0 0.132"/>
      <body name="drawer" pos="0 0 0.084">
        <joint name="drawer" type="slide" axis="-1 0 0" range="0 0.2" damping="10" frictionloss="5"/>
        <geom type="box" size="0.12 0.14 0.004" pos="-0.01 0 0.004" mass="0.4"/>
        <geom type="box" size="0.12 0.004 0.04" pos="-0.01 0.136 0.048" mass="0.1"/>
        <geom type="box" size="0.12 0.004 0.04" pos="-0.01 -0.136 0.048" mass="0.1"/>
        <geom type="box" size="0.004 0.132 0.04" pos="0.106 0 0.048" mass="0.1"/>
        <geom type="box" size="0.006 0.155 0.055" pos="-0.138 0 0.05" mass="0.2"/>
        <geom type="box" size="0.04 0.01 0.012" pos="-0.184 0 0.085" mass="0.05" rgba="0.2 0.22 0.25 1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
