# The realistic benchmark: slow sensors, a lossy radio, sources that keep leaking, and no
# hint of how many there are. A source counts only when a robot declares a point within the radius.
format: 1
arena: {size: [30, 30]}
wind: {speed: 0.8, towards_deg: 0, meander_deg: 20, meander_period: 90, diffusivity: 5.0, grid: 9}
plume: {release_rate: 5, filament_ppm: 2000, filament_radius: 0.0316, growth: 0.005, spread: 0.1}
sources:
  - {x: [3, 10], y: [3, 13]}
  - {x: [3, 10], y: [17, 27]}
  - {x: [13, 21], y: [3, 13], strength: 0.5} # scales filament_ppm
  - {x: [13, 21], y: [17, 27]}
robots:
  count: 8
  drive: differential
  radius: 0.15
  max_speed: 0.3
  max_turn_rate: 1.0
  start:
    - {x: [26, 29], y: [12, 18]}
sensors:
  gas: {model: tgs2620, threshold: 6.0, noise: 0.03}
  wind: {direction_noise_deg: 10, speed_noise: 0.05}
  position_noise: 0.02
radio: {loss: 0.1} # also: range (m), delay (s)
task: {rule: declare, radius: 1.0, close_found: false, time_limit: 1800, dt: 0.5}
strategy: {name: bayes-swarm}
