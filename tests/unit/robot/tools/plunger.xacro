<xacro:macro name="plunger" params="p flange">
  <link name="${p}rod">
    <xacro:weight kg="0.1" at="0 0 0" inertia="1e-5 0 0 1e-5 0 1e-5"/>
    <xacro:drum r="0.01" length="0.04" at="0 0 0.02" solid="true"/>
  </link>
  <joint name="${p}plunger" type="prismatic">
    <parent link="${flange}"/><child link="${p}rod"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="0.03" velocity="0.2" effort="100"/>
  </joint>
</xacro:macro>
