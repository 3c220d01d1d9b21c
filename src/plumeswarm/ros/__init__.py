"""ROS 2 nodes, launch support and the executor; the only importer of rclpy."""
