"""The topics as standard ROS 2 messages, encoded and decoded without ROS, for nodes and bags."""
