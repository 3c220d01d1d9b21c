# Written by tools/tune_defaults.py; docs/compare.md has the method.
format: 1
budget:
  scenarios: [field, hall, lab, yard]
  trials: 40
  seeds: 36
strategies:
  surge-cast: {search_spread_deg: 14.5, first_slant_deg: 31.3, ignore: 6.09,
      surge: 1.2, first_cast: 0.666, widening: 1.99, casts: 4}
  pso: {chi: 0.914, c1: 2.87, c2: 0.876, stride: 7.87, search_leg: 66.2}
  zigzag: {search_spread_deg: 2.39, first_slant_deg: 29.3, ignore: 3.4,
      angle_deg: 34.9, overshoot: 0.601, widening: 2.69, legs: 4, samples: 3,
      returns: 3}
  random-walk: {leg: 75.4}
  lawnmower: {spacing: 3.0}
  surge-spiral: {search_spread_deg: 6.65, first_slant_deg: 21.8, ignore: 5.52,
      surge: 1.2, gap: 5.83, laps: 0.857}
  e-coli: {}
  dung-beetle: {search_spread_deg: 24.0, first_slant_deg: 15.2, ignore: 4.04,
      angle_deg: 35.9, overshoot: 0.172, widening: 1.22, legs: 6}
  silkworm-moth: {search_spread_deg: 12.1, first_slant_deg: 20.6, ignore: 9.48,
      surge: 0.468, first_swing: 1.39, swing_deg: 78.6, swings: 3, loop_radius:
      4.63}
  infotaxis: {ignore: 5.11, stride: 1.03, width: 0.233, slope: 0.164, reach:
      16.5, stray: 0.0533, listen: 1, forgetting: 0.0418, greed: 0.000615}
  particle-filter: {search_spread_deg: 22.7, first_slant_deg: 27.0, ignore: 13.8,
    stride: 1.94, width: 0.302, slope: 0.133, reach: 15.0, stray: 0.00606,
      listen: 3, scatter: 1.52, jitter: 0.199, renewal: 0.0517, patience: 7.38}
