"""Messages of external robots, as their own drivers and localisers publish them."""

import numpy as np

from plumeswarm.messages.primitives import make_header, make_pose, make_vector
from plumeswarm.messages.robot import make_twist
from plumeswarm.messages.topics import make_message

LEVEL = (0.0, 0.0, 0.0, 1.0)


def make_pose_stamped(seconds, frame, x, y, heading=0.0):
    header = make_header(round(seconds * 1e9), frame)
    return make_message("geometry_msgs/PoseStamped", header, make_pose(x, y, heading))


def make_odometry(seconds, x, y, heading=0.0):
    pose = make_message("geometry_msgs/PoseWithCovariance", make_pose(x, y, heading), np.zeros(36))
    twist = make_message("geometry_msgs/TwistWithCovariance", make_twist(0, 0, 0), np.zeros(36))
    header = make_header(round(seconds * 1e9), "odom")
    return make_message("nav_msgs/Odometry", header, "base_link", pose, twist)


def make_tf(parent, child, x, y, quaternion=LEVEL):
    rotation = make_message("geometry_msgs/Quaternion", *quaternion)
    transform = make_message("geometry_msgs/Transform", make_vector(x, y), rotation)
    header = make_header(0, parent)
    stamped = make_message("geometry_msgs/TransformStamped", header, child, transform)
    return make_message("tf2_msgs/TFMessage", [stamped])
