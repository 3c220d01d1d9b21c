# An evolved decision tree. Distances are in task radii, times in seconds, angles in degrees.
format: 1
name: tree
tree:
  if: odour-within 33.28
  then:
    if: odour-within 29.25
    then: upwind 0.37
    else: rotate -129.87
  else: crosswind 1.62
