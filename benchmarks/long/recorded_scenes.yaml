grgsl: {}
pmfs: {stride: 1.36, convergence: 0.796, ignore: 9.4, restart: 1, listen: 3,
    hit_prior: 0.34, kernel_sd: 1.17, confidence_sd: 1.42, discrimination: 0.412,
  spread: 0.217, hit_gain: 0.444, smoothing: 0.551, exploration: 0.161,
    distance_weight: 0.161}
surge-cast: {search_spread_deg: 48.3, first_slant_deg: 59.4, ignore: 4.86, surge:
    1.88, first_cast: 2.18, widening: 1.94, casts: 6}
infotaxis: {search_spread_deg: 25.3, first_slant_deg: 6.33, ignore: 4.99, stride:
    1.07, width: 0.409, slope: 0.145, reach: 8.99, stray: 0.0495, listen: 0,
    forgetting: 0.0285, greed: 0.0164}
