# Indoors: air enters by the west windows and crosses the offices to the lobby, where the robots
# start. Slow sensors, a lossy radio, and two leaks that count only when a robot declares them.
format: 1
arena:
  map: office-unfurnished
  height: 2.6
  rectangles:
    - {x: [0, 0.2], y: [0, 10], z: [0, 0.8]} # the west windows' sills
    - {x: [0, 0.2], y: [0, 10], z: [2, 2.6]} # and heads
    - {x: [15.8, 16], y: [0, 10], z: [0, 0.8]} # the same in the east
    - {x: [15.8, 16], y: [0, 10], z: [2, 2.6]}
    - {x: [0, 12.15], y: [3.95, 4.1], z: [2, 2.6]} # the doors' lintels
    - {x: [0, 12.15], y: [5.9, 6.05], z: [2, 2.6]}
    - {x: [6, 6.15], y: [0, 4], z: [2, 2.6]}
    - {x: [6, 6.15], y: [6, 10], z: [2, 2.6]}
    - {x: [12, 12.15], y: [0, 4], z: [2, 2.6]}
    - {x: [12, 12.15], y: [6, 10], z: [2, 2.6]}
    - {x: [2, 3.6], y: [0.2, 0.9], z: [0, 0.75]} # desks
    - {x: [9.6, 11.2], y: [0.2, 0.9], z: [0, 0.75]}
    - {x: [2.4, 4], y: [9.1, 9.8], z: [0, 0.75]}
    - {x: [8.4, 10], y: [8.9, 9.8], z: [0, 0.75]}
    - {x: [0.2, 1.6], y: [3.3, 3.95], z: [0, 1.8]} # cabinets
    - {x: [6.15, 7.6], y: [6.05, 6.7], z: [0, 1.8]}
    - {x: [14.9, 15.8], y: [4.3, 5.7], z: [0, 1.1]} # the reception counter
wind: {speed: 0.8, towards_deg: 0}
plume: {release_rate: 5, filament_ppm: 1000, filament_radius: 0.0316, growth: 0.002, spread: 0.05}
sources:
  - {x: [1.5, 4.5], y: [7.0, 8.6]} # the north-west office
  - {x: [7.5, 10.5], y: [1.4, 3.0]} # the south-east office
robots:
  count: 5
  drive: differential
  radius: 0.15
  max_speed: 0.3
  max_turn_rate: 1.0
  start:
    - {x: [12.6, 14.5], y: [3.8, 6.2]}
sensors:
  gas: {model: tgs2620, threshold: 6.0, noise: 0.03}
  wind: {direction_noise_deg: 10, speed_noise: 0.03}
  position_noise: 0.02
radio: {loss: 0.1}
task: {rule: declare, radius: 0.75, time_limit: 1200, dt: 0.5}
strategy: {name: bayes-swarm}
