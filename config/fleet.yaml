# Three Al-Faths on one radio channel, for the `lab` scenario. Copy it; docs/fleet.md has every key.
format: 1
# fleet_id: 123456789 # as flashed with FLEET_ID; by default a random ID per user
ports:
  - {device: /dev/ttyUSB0, baud: 19200}
body:
  sonars_deg: [0, 45, -45]
  gas_model: tgs2600
  load_ohm: 10000
wind: {source: fan} # blowing as the scenario says
# tracker: cameras.yaml
robots: # the first is robot_0: flashed with ID=0, and wearing marker 0
  - start: {x: 4.3, y: 1.2, heading_deg: 180}
  - start: {x: 4.3, y: 2.4, heading_deg: 180}
  - start: {x: 4.3, y: 3.6, heading_deg: 180}
