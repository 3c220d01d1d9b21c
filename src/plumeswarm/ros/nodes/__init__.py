"""The ROS 2 nodes; each executable has the module of its name."""
