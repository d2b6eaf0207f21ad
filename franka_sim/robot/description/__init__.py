"""Robot descriptions: reading URDF and xacro files, and finding the robots in them."""
