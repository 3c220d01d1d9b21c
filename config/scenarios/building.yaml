# A different furnished building for each seed. Air enters by the windows of one facade and leaves
# by the opposite one, where the robots start. The leak is on the floor, on furniture or in mid-air.
format: 1
building: {source_count: 1}
wind: {speed: 0.5}
plume: {release_rate: 5, filament_ppm: 1000, filament_radius: 0.0316, growth: 0.002, spread: 0.05}
robots: {count: 4, drive: differential, radius: 0.15, max_speed: 0.3, max_turn_rate: 1.0}
sensors:
  gas: {model: pid, threshold: 0.1, noise: 0.03}
  wind: {direction_noise_deg: 10, speed_noise: 0.02}
  position_noise: 0.02
radio: {loss: 0.1}
task: {rule: declare, radius: 1.0, time_limit: 600, dt: 0.5}
strategy: {name: bayes-swarm}
