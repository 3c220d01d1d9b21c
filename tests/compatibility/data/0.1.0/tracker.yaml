format: 1
markers:
  kind: printed
  height: 0.2
  own: []
max_speed: 3.0
cameras:
- source: topic:camera_0/image
  latency: 0.05
  size: [480, 360]
  focal: [336.0, 336.0]
  centre: [241.44, 178.56]
  distortion: [-0.12, 0.03, 0.0, 0.0, 0.0]
  position: [1.0, 0.75, 2.0088000000000004]
  rotation: [-3.131348257418817, -0.02348653092569993, -0.031315374567600085]
  error: 0.0
  colours: {}
  background: []
