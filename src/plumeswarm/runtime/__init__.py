"""Node logic that does not depend on rclpy."""
