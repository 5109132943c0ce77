name: lwr
title: Light water reactor
files: [bwr_input.csv, bwr_output.csv]
inputs: [PSZ, DOM, vanA, vanB, subcool, CRD, flow_rate, power_density, VFNGAP]
targets: [K-eff, Max3Pin, Max4Pin, F-delta-H, Max-Fxy]
units:
  - {column: flow_rate, unit: kg/(cm² h)}
  - {column: power_density, unit: kW/L}
published: lwr
pykan:  # Table 4
  depth: 1
  grid: 7
  k: 2
  lamb: 8.912e-04
  lamb_entropy: 7.48809
  lr_1: 1.75
  lr_2: 1.25
  reg_metric: edge_forward_sum
  steps: 125
fnn:  # Table 3
  hidden_nodes: [511, 367, 563, 441, 162]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000966
  dropout: 0.0
