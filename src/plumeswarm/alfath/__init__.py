"""The host side of Al-Fath robots: radio protocol, base station, calibration and test rig."""
