# xhost +si:localuser:root && docker compose -f docker/compose.yaml up sim
services:
  sim:
    build: &build
      context: ..
      dockerfile: docker/Dockerfile
      args: {ROS_DISTRO: "${ROS_DISTRO:-lyrical}"}
    command: ros2 launch plumeswarm sim.launch.py scenario:=hall seed:=1 speed:=5 rviz:=true
    init: true
    stop_signal: SIGINT
    network_mode: none # DDS needs only the container's loopback
    shm_size: 512m
    environment: [DISPLAY, QT_X11_NO_MITSHM=1]
    volumes:
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
      - cache:/ws/cache
  # With fleet.yaml, cameras.yaml and scenario.yaml in the directory LAB:
  #   mkdir -p ~/.local/state/plumeswarm ~/.config/plumeswarm
  #   LAB=$PWD/lab docker compose -f docker/compose.yaml run --rm robots
  robots:
    build: *build
    profiles: [robots]
    command: plumeswarm drive fleet.yaml scenario.yaml
    working_dir: /lab
    init: true
    stop_signal: SIGINT
    network_mode: none
    shm_size: 512m
    stdin_open: true # Enter arms the robots
    tty: true
    devices: ["${RADIO:-/dev/ttyUSB0}", "${CAMERA:-/dev/video0}"]
    environment: {XDG_STATE_HOME: /state, XDG_CONFIG_HOME: /config}
    volumes:
      - ${LAB:-.}:/lab
      - cache:/ws/cache
      # The host's `plumeswarm stop` reaches the bridge through this directory. Docker must not
      # create it, since it would belong to root.
      - type: bind
        source: ${XDG_STATE_HOME:-${HOME}/.local/state}/plumeswarm
        target: /state/plumeswarm
        bind: {create_host_path: false}
      - type: bind # the default fleet ID
        source: ${XDG_CONFIG_HOME:-${HOME}/.config}/plumeswarm
        target: /config/plumeswarm
        bind: {create_host_path: false}
volumes:
  cache:
