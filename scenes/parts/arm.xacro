<?xml version="1.0"?>
<!-- The FR3 and the Panda. Frames and inertials are Franka's published figures (franka_description 2.8.0); the FR3's ranges and velocity
     envelopes are those of robot system 5.9. The Panda's inertials are not: docs/dynamics.md says why, and where they come from.
     Two tensors are too large for their links, so link 1 keeps most of Franka's, and link 7's is divided by 2.9.
     The shapes that only collide enclose Franka's collision meshes, so that no contact comes later than on the robot.
     That is checked to within 2 mm, at the vertices of the FR3, hand, chassis, spine, mount and head. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="ee_id" default="franka_hand"/>
  <xacro:property name="arm_weights" value="${dict(
    fr3=[
      (2.9274653, '0.0000004 -0.0181251 -0.0386036', '0.0239273 0.0000133 -0.000114 0.0224822 -0.001995 0.0063501'),
      (2.935537, '0.0031829 -0.0743222 0.0088146', '0.0419389 0.0002026 0.0040778 0.0251451 -0.0042252 0.0617021'),
      (2.2449014, '0.0407016 -0.0048201 -0.0289731', '0.0241014 0.0024047 -0.0028563 0.0197405 -0.0021042 0.0190445'),
      (2.6155956, '-0.0459101 0.0630493 -0.0085188', '0.03453 0.0132255 0.0101514 0.0288816 -0.0009763 0.0412547'),
      (2.3271208, '-0.001604 0.0292536 -0.0972966', '0.0516103 -0.0057152 -0.0035673 0.0478773 0.010674 0.0164236'),
      (1.8170377, '0.0597131 -0.0410295 -0.0101693', '0.0054123 0.0061935 0.0014219 0.0140583 -0.0013141 0.0160808'),
      (0.6271433, '0.0045226 0.0086262 -0.0161633', '2.109239e-4 -2.433299e-5 4.56448e-5 1.771857e-4 8.74407e-5 5.993191e-5')],
    fr3v2_1=[
      (2.4377, '-0.00458 0.027016 -0.0618', '0.02324 0.000333 -0.000676 0.02146 0.003739 0.0055'),
      (2.2375, '-0.01063 -0.184739 -0.010479', '0.019026 0.001241 0.000499 0.00566 -0.001804 0.017114'),
      (2.196382, '0.091995 0.023003 0.047348', '0.010225 0.001144 0.003497 0.012398 0.002156 0.006877'),
      (2.186422, '-0.084334 0.096836 0.006248', '0.008878 -0.003749 0.001139 0.007628 -0.00046 0.010295'),
      (2.190783, '0.000039 0.011821 -0.054936', '0.031874 0.000134 -0.000265 0.029674 -0.004734 0.004751'),
      (1.583583, '0.069627 -0.016716 -0.037235', '0.00286 -0.000553 -0.000638 0.00391 -0.00024 0.00453'),
      (0.698686, '-0.014555 0.00923 0.065858', '0.000899 0 -0.000013 0.001099 -0.000022 0.000702')],
    panda=[
      (4.970684, '0.003875 0.002081 -0.04762', '0.0156478 0.0000053 -0.0000368 0.0143988 -0.0024848 0.009117'),
      (0.646926, '-0.003141 -0.02872 0.003495', '0.007962 -0.003925 0.010254 0.02811 0.000704 0.025995'),
      (3.228604, '0.027518 0.039252 -0.066502', '0.037242 -0.004761 -0.011396 0.036155 -0.012805 0.01083'),
      (3.587895, '-0.05317 0.104419 0.027454', '0.025853 0.007796 -0.001332 0.019552 0.008641 0.028323'),
      (1.225946, '-0.011953 0.041065 -0.038437', '0.035549 -0.002117 -0.004037 0.029474 0.000229 0.008627'),
      (1.666555, '0.060149 -0.014117 -0.010517', '0.001964 0.000109 -0.001158 0.004354 0.000341 0.005433'),
      (0.735522, '0.010517 -0.004252 0.061597', '0.004316 -0.000148 -0.000412 0.003458 -0.000256 0.00166')],
    fr3v2=[
      (2.4377, '-0.00458 0.027016 -0.0618', '0.02324 0.000333 -0.000676 0.02146 0.003739 0.0055'),
      (2.2375, '0.004541 -0.180691 -0.010479', '0.019026 0.001241 0.000499 0.00566 -0.001804 0.017114'),
      (2.193082, '0.08254 0.019082 0.042027', '0.010225 0.001144 0.003497 0.012398 0.002156 0.006877'),
      (2.181537, '-0.087533 0.096335 0.01012', '0.008878 -0.003749 0.001139 0.007628 -0.00046 0.010295'),
      (2.186881, '0.008383 0.01018 -0.053265', '0.031874 0.000134 -0.000265 0.029674 -0.004734 0.004751'),
      (1.579681, '0.070391 -0.016074 -0.035025', '0.00286 -0.000553 -0.000638 0.00391 -0.00024 0.00453'),
      (0.694841, '-0.009108 0.018151 0.064946', '0.000899 0 -0.000013 0.001099 -0.000022 0.000702')])}"/>
  <!-- Lower end, upper end and speed. -->
  <xacro:property name="panda_limits" value="${[
    (-2.8973, 2.8973, 2.175), (-1.7628, 1.7628, 2.175), (-2.8973, 2.8973, 2.175), (-3.0718, -0.0698, 2.175),
    (-2.8973, 2.8973, 2.61), (-0.0175, 3.7525, 2.61), (-2.8973, 2.8973, 2.61)]}"/>

  <xacro:macro name="arm_stage" params="n at roll lower upper speed offset deceleration torque p:=^ type:=^ **shapes">
    <joint name="${p}joint${n}" type="revolute">
      <parent link="${p}link${n - 1}"/><child link="${p}link${n}"/>
      <origin xyz="${at}" rpy="${roll * pi / 2} 0 0"/><axis xyz="0 0 1"/>
      <xacro:property name="l" value="${panda_limits[n - 1] if type == 'panda' else (lower, upper, speed)}"/>
      <limit lower="${l[0]}" upper="${l[1]}" velocity="${l[2]}" effort="${torque}"/>
      <position_based_velocity_limits velocity_offset="${offset}" deceleration_limit="${deceleration}"/>
    </joint>
    <xacro:property name="w" value="${arm_weights[type][n - 1]}"/>
    <link name="${p}link${n}">
      <xacro:weight kg="${w[0]}" at="${w[1]}" inertia="${w[2]}"/>
      <xacro:insert_block name="shapes"/>
    </link>
  </xacro:macro>

  <!-- Links and joints are named {p}link0..8 and {p}joint1..8. -->
  <xacro:macro name="arm" params="p type">
    <link name="${p}link0">
      <xacro:weight kg="2.3966" at="-0.0172 0.0004 0.0745" inertia="0.009 0 0.002 0.0115 0 0.0085"/>
      <xacro:block size="0.2 0.17 0.02" at="-0.04 0 0.01" look="dark"/>
      <xacro:block size="0.13 0.12 0.07" at="-0.075 0 0.055"/>
      <xacro:drum r="0.064" length="0.12" at="0 0 0.08"/>
      <xacro:drum r="0.065" length="0.006" at="0 0 0.12" look="light"/>
      <xacro:block size="0.149 0.188 0.017" at="-0.06 0 0.009" look=""/>
      <xacro:block size="0.05 0.132 0.033" at="-0.129 -0.001 0.0165" look=""/>
      <xacro:drum r="0.08" length="0.095" at="-0.007 -0.001 0.048" look=""/>
      <xacro:drum r="0.068" length="0.044" at="-0.008 0 0.118" look=""/>
      <xacro:limb r="0.047" a="${[-0.077, -0.037, 0.052]}" b="${[-0.089, 0.019, 0.053]}" look=""/>
    </link>
    <xacro:arm_stage n="1" at="0 0 0.333" roll="0" lower="-2.9007" upper="2.9007" speed="2.62" offset="0.6599" deceleration="6.0" torque="87">
      <shapes>
        <xacro:drum r="0.056" length="0.008" at="0 0 -0.19" look="dark"/>
        <xacro:drum r="0.055" length="0.05" at="0 0 -0.162"/>
        <xacro:limb r="0.055" a="${[0, 0, -0.137]}" b="${[0, -0.074, 0]}"/>
        <xacro:drum r="0.055" length="0.07" at="0 -0.039 0" rpy="${pi / 2} 0 0"/>
        <xacro:limb r="0.056" a="${[0, -0.005, -0.105]}" b="${[0, -0.08, 0]}" look=""/>
        <xacro:drum r="0.058" length="0.066" at="0 -0.033 -0.001" rpy="${pi / 2} 0 0" look=""/>
        <xacro:drum r="0.058" length="0.077" at="0 -0.001 -0.153" look=""/>
      </shapes>
    </xacro:arm_stage>
    <xacro:arm_stage n="2" at="0 0 0" roll="-1" lower="-1.8361" upper="1.8361" speed="2.62" offset="0.2517" deceleration="2.585" torque="87">
      <shapes>
        <xacro:drum r="0.056" length="0.008" at="0 0 0" look="dark"/>
        <xacro:drum r="0.055" length="0.07" at="0 0 0.039"/>
        <xacro:limb r="0.055" a="${[0, 0, 0.074]}" b="${[0, -0.137, 0]}"/>
        <xacro:drum r="0.055" length="0.052" at="0 -0.163 0" rpy="${pi / 2} 0 0"/>
        <xacro:limb r="0.057" a="${[0, 0, 0.08]}" b="${[-0.001, -0.117, 0]}" look=""/>
        <xacro:drum r="0.058" length="0.066" at="0 -0.001 0.033" look=""/>
        <xacro:drum r="0.057" length="0.067" at="0 -0.161 0.001" rpy="${pi / 2} 0 0" look=""/>
      </shapes>
    </xacro:arm_stage>
    <xacro:arm_stage n="3" at="0 -0.316 0" roll="1" lower="-2.9007" upper="2.9007" speed="2.62" offset="0.2" deceleration="3.5" torque="87">
      <shapes>
        <xacro:drum r="0.056" length="0.008" at="0 0 -0.123" look="dark"/>
        <xacro:drum r="0.054" length="0.05" at="0 0 -0.094"/>
        <xacro:limb r="0.054" a="${[0, 0, -0.069]}" b="${[0.0825, 0.058, 0]}"/>
        <xacro:drum r="0.054" length="0.054" at="0.0825 0.031 0" rpy="${pi / 2} 0 0"/>
        <xacro:limb r="0.059" a="${[0.01, -0.004, -0.05]}" b="${[0.082, 0.059, 0]}" look=""/>
        <xacro:drum r="0.057" length="0.035" at="0.083 0.018 -0.001" rpy="${pi / 2} 0 0" look=""/>
        <xacro:drum r="0.056" length="0.063" at="0 0 -0.092" look=""/>
      </shapes>
    </xacro:arm_stage>
    <xacro:arm_stage n="4" at="0.0825 0 0" roll="1" lower="-3.077" upper="-0.1169" speed="2.62" offset="0.3533" deceleration="4.0" torque="87">
      <shapes>
        <xacro:drum r="0.056" length="0.008" at="0 0 0" look="dark"/>
        <xacro:drum r="0.054" length="0.054" at="0 0 0.031"/>
        <xacro:limb r="0.054" a="${[0, 0, 0.058]}" b="${[-0.0825, 0.069, 0]}"/>
        <xacro:drum r="0.054" length="0.05" at="-0.0825 0.094 0" rpy="${pi / 2} 0 0"/>
        <xacro:limb r="0.059" a="${[-0.001, 0.001, 0.058]}" b="${[-0.073, 0.048, -0.004]}" look=""/>
        <xacro:drum r="0.056" length="0.034" at="0 0 0.017" look=""/>
        <xacro:drum r="0.057" length="0.064" at="-0.082 0.092 0" rpy="${pi / 2} 0 0" look=""/>
      </shapes>
    </xacro:arm_stage>
    <xacro:arm_stage n="5" at="-0.0825 0.384 0" roll="-1" lower="-2.8763" upper="2.8763" speed="5.26" offset="0.5757" deceleration="17.0" torque="12">
      <shapes>
        <xacro:drum r="0.056" length="0.008" at="0 0 -0.261" look="dark"/>
        <xacro:limb r="0.054" a="${[0, 0, -0.24]}" b="${[0, 0, -0.2]}"/>
        <xacro:limb r="0.034" a="${[0, 0.015, -0.2]}" b="${[0, 0.085, -0.09]}"/>
        <xacro:limb r="0.034" a="${[0, 0.085, -0.09]}" b="${[0, 0.094, 0]}"/>
        <xacro:drum r="0.048" length="0.09" at="0 0.07 0" rpy="${pi / 2} 0 0"/>
        <xacro:drum r="0.057" length="0.093" at="0 0.002 -0.214" look=""/>
        <xacro:limb r="0.043" a="${[0.001, 0.042, -0.21]}" b="${[-0.001, 0.074, -0.122]}" look=""/>
        <xacro:limb r="0.038" a="${[0, 0.095, -0.068]}" b="${[0, 0.106, 0.002]}" look=""/>
        <xacro:drum r="0.051" length="0.101" at="0 0.068 0.002" rpy="${pi / 2} 0 0" look=""/>
      </shapes>
    </xacro:arm_stage>
    <xacro:arm_stage n="6" at="0 0 0" roll="1" lower="0.4398" upper="4.6216" speed="4.18" offset="0.4878" deceleration="5.5" torque="12">
      <shapes>
        <xacro:drum r="0.049" length="0.008" at="0 0 -0.022" look="dark"/>
        <xacro:limb r="0.047" a="${[0, 0, 0.006]}" b="${[0.085, 0.01, 0]}"/>
        <xacro:limb r="0.044" a="${[0.088, 0.037, 0]}" b="${[0.088, -0.006, 0]}"/>
        <xacro:drum r="0.044" length="0.06" at="0.088 -0.018 0" rpy="${pi / 2} 0 0"/>
        <xacro:drum r="0.048" length="0.049" at="-0.001 0 0.008" look=""/>
        <xacro:drum r="0.046" length="0.133" at="0.088 0.015 0" rpy="${pi / 2} 0 0" look=""/>
        <xacro:limb r="0.057" a="${[0.009, 0.002, 0.011]}" b="${[0.061, 0.019, 0.011]}" look=""/>
      </shapes>
    </xacro:arm_stage>
    <xacro:arm_stage n="7" at="0.088 0 0" roll="1" lower="-3.0508" upper="3.0508" speed="5.26" offset="0.4628" deceleration="17.0" torque="12">
      <shapes>
        <xacro:drum r="0.045" length="0.006" at="0 0 0.051" look="dark"/>
        <xacro:drum r="0.044" length="0.055" at="0 0 0.0795"/>
        <xacro:limb r="0.016" a="${[0.02, 0.02, 0.08]}" b="${[0.062, 0.062, 0.08]}" look="grey"/>
        <xacro:drum r="0.051" length="0.056" at="-0.002 -0.002 0.079" look=""/>
        <xacro:limb r="0.021" a="${[0.016, 0.05, 0.079]}" b="${[0.049, 0.015, 0.079]}" look=""/>
        <xacro:limb r="0.018" a="${[0.035, 0.065, 0.085]}" b="${[0.065, 0.037, 0.085]}" look=""/>
      </shapes>
    </xacro:arm_stage>
    <link name="${p}link8"/>
    <joint name="${p}joint8" type="fixed"><parent link="${p}link7"/><child link="${p}link8"/><origin xyz="0 0 0.107"/></joint>
    <xacro:if value="$(arg hand)"><xacro:call macro="$(arg ee_id)" p="${p}" flange="${p}link8"/></xacro:if>
  </xacro:macro>
</robot>
