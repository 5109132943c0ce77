name: heat
title: Heat conduction
files: [heat.csv]
inputs: [qprime, mdot, Tin, R, L, Cp, k]
targets: [T]
units:
  - {column: qprime, unit: W/m}
  - {column: mdot, unit: g/s}
  - {column: Tin, unit: K}
  - {column: R, unit: m}
  - {column: L, unit: m}
  - {column: Cp, unit: J/(g K)}
  - {column: k, unit: W/(m K)}
  - {column: T, unit: K}
published: heat
pykan:  # Table 4
  depth: 1
  grid: 7
  k: 3
  lamb: 1.899e-04
  lamb_entropy: 8.20921
  lr_1: 1.5
  lr_2: 2.0
  reg_metric: edge_forward_spline_u
  steps: 150
fnn:  # Table 3
  hidden_nodes: [251, 184, 47]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000882
  dropout: 0.0
