# The hall at 20 x 20 m: too large for a blind sweep to win.
# A source is closed when a robot reaches it.
format: 1
arena: {size: [20, 20]}
wind: {speed: 0.5, towards_deg: 0, meander_deg: 25, meander_period: 60, diffusivity: 3.0, grid: 9}
plume: {release_rate: 5, filament_ppm: 2000, filament_radius: 0.0316, growth: 0.005, spread: 0.05}
sources:
  - {x: [1.5, 6.0], y: [2.0, 8.5]}
  - {x: [1.5, 6.0], y: [11.5, 18.0]}
  - {x: [8.5, 13.0], y: [2.0, 8.5]}
  - {x: [8.5, 13.0], y: [11.5, 18.0]}
robots:
  count: 14
  drive: omni
  radius: 0.12
  max_speed: 0.1
  start:
    - {x: [16.0, 19.5], y: [1.0, 9.0]}
    - {x: [16.0, 19.5], y: [11.0, 19.0]}
sensors:
  gas: {model: ideal, threshold: 1.0}
task: {rule: proximity, radius: 0.25, close_found: true, time_limit: 3600, dt: 0.5}
strategy: {name: upwind-niche-pso}
