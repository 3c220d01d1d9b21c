"""One ament_python package that pip can install too."""

import re
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.*)"', (HERE / "src/plumeswarm/__init__.py").read_text())[0]
ROS_WHEELS = ["rclpy>=7.1.6", "rmw-fastrtps-cpp>=8.4.3", "common-interfaces>=5.3.6"]
HAS_ROS_WHEELS = "sys_platform=='linux' and platform_machine=='x86_64' and python_version<'3.15'"
# `colcon build --symlink-install` runs where these directories are absent, and uses the checkout's.
SHIPPED = {f"plumeswarm.{name}": name for name in ("config", "firmware") if Path(name).is_dir()}

setup(
    name="plumeswarm",
    version=VERSION,
    description="Robot swarms that find odour and gas sources, in batches and under ROS 2",
    license="Apache-2.0",
    python_requires=">=3.12",  # Jazzy's
    packages=[*find_packages("src"), *SHIPPED],
    package_dir={"": "src", **SHIPPED},
    package_data={
        "": ["py.typed", "*.yaml", "templates/*"],
        **{name: ["**/*"] for name in SHIPPED},
    },
    exclude_package_data={"plumeswarm.firmware": ["build/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/plumeswarm"]),
        ("share/plumeswarm", ["package.xml"]),
        ("share/plumeswarm/launch", glob("launch/*.launch.py")),
        ("lib/plumeswarm", glob("scripts/*")),  # where `ros2 launch` looks for executables
    ],
    entry_points={"console_scripts": ["plumeswarm = plumeswarm.__main__:main"]},
    install_requires=[
        "cloudpickle>=3",
        "cobs>=1.2",
        "filelock>=3.13",
        "jinja2>=3.1",
        "llvmlite>=0.50",
        "loky>=3.4",
        "matplotlib>=3.7.3",
        "mcap>=1.7",
        "numba>=0.68,<0.69",  # jit/ uses its private names
        "numpy>=1.26",
        "opencv-python-headless>=4.9",
        "pandas>=2.1.4",
        "pillow>=10.2",
        "platformdirs>=4",
        "pydantic>=2.12",
        "pyserial>=3.5",
        "rosbags>=0.11.6",
        "ruamel.yaml>=0.18",
        "scipy>=1.12",
        "tabulate>=0.9",
        "tqdm>=4.66",
        "trimesh>=4.1",
        "typer>=0.18",
        "viser>=1.1.1",
        "zstandard>=0.22",
    ],
    extras_require={
        "ros": [f"ros-jazzy-{name}; {HAS_ROS_WHEELS}" for name in ROS_WHEELS],
        "cluster": ["distributed>=2024.1"],
        "tune": ["optuna>=4"],
        "rl": ["gymnasium>=1.1", "pettingzoo>=1.25"],
        "dev": [
            "hypothesis>=6.179",
            "import-linter>=2.18",
            "mypy>=2.5",
            "psutil>=7",
            "pytest>=9",
            "pytest-xdist>=3.9",
            "ruff>=0.17",
        ],
    },
    zip_safe=False,
)
