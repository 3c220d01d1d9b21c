"""The layout of a gridded wind's arrays."""

from enum import IntEnum

import numpy as np

from plumeswarm.jit.decorators import record


class Channel(IntEnum):
    """The values of a voxel. A solved wind has all, for 1 m/s at the inlets; a file has three."""

    U = 0  # m/s: through the voxel's lower x face if solved, at its centre if from a file
    V = 1
    W = 2
    CELL_TYPE = 3
    SIGMA = 4  # m/s: the RMS fluctuation of each velocity component
    TIME_SCALE = 5  # s: the integral time scale of the fluctuation
    SIGMA_DX = 6  # 1/s
    SIGMA_DY = 7
    SIGMA_DZ = 8


class CellType(IntEnum):
    """The values of `Channel.CELL_TYPE`."""

    SOLID = -1
    AIR = 0
    OUTLET = 1  # air at an outlet, in which gas leaves the arena


FRAME_BLEND = record(
    first=np.uint32, second=np.uint32, first_weight=np.float32, second_weight=np.float32
)
"""The wind during one step: the indices of two frames, and their weights."""
