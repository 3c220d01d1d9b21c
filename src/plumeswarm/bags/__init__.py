"""Writing and reading rosbag2 bags, with no ROS."""
