# The recipe of docs/ros.md, on the official image. Build it from the repository's root.
# ROS_DISTRO is lyrical or jazzy; the image sets the variable of that name.
ARG ROS_DISTRO=lyrical
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-c"]

WORKDIR /ws
COPY package.xml src/plumeswarm/
RUN apt-get update && rosdep update && rosdep install -y --from-paths src --ignore-src \
    && rm -rf /var/lib/apt/lists/*

COPY . src/plumeswarm
RUN source /opt/ros/$ROS_DISTRO/setup.bash \
    && python3 -m venv --system-site-packages venv && touch venv/COLCON_IGNORE \
    && venv/bin/pip install --no-cache-dir -c src/plumeswarm/constraints-$ROS_DISTRO.txt \
        setuptools src/plumeswarm \
    && venv/bin/python -m colcon build --packages-select plumeswarm

ENV PATH=/ws/venv/bin:$PATH PLUMESWARM_CACHE=/ws/cache
ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "plumeswarm", "sim.launch.py"]
