"""Overhead camera localisation: calibration, markers and tracking. It does not depend on ROS."""

import os

# Suppress OpenCV's and FFmpeg's log output: this package reports bad input itself.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
