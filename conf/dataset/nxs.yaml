name: nxs
title: Nuclear cross-sections
files: [xs.csv]
inputs: [FissionFast, CaptureFast, FissionThermal, CaptureThermal, Scatter12, Scatter11, Scatter21,
  Scatter22]
targets: [k]
units:
  - {column: FissionFast, unit: 1/cm}
  - {column: CaptureFast, unit: 1/cm}
  - {column: FissionThermal, unit: 1/cm}
  - {column: CaptureThermal, unit: 1/cm}
  - {column: Scatter12, unit: 1/cm}
  - {column: Scatter11, unit: 1/cm}
  - {column: Scatter21, unit: 1/cm}
  - {column: Scatter22, unit: 1/cm}
published: nxs
pykan:  # Table 4
  depth: 2
  grid: 9
  k: 4
  lamb: 3.903e-04
  lamb_entropy: 0.42861
  lr_1: 1.25
  lr_2: 1.25
  reg_metric: edge_forward_spline_u
  steps: 100
fnn:  # Table 3
  hidden_nodes: [95]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000342
  dropout: 0.0
