name: ns
title: Nuclear safety
files: [rea_inputs.csv, rea_outputs.csv]
inputs: [rod_worth, beta, h_gap, gamma_frac]
targets: [max_power, burst_width, max_Tf, avg_Tcool]
units:
  - {column: h_gap, unit: W/(m² K)}
  - {column: max_power, unit: "% of full power"}
  - {column: burst_width, unit: s}
  - {column: max_Tf, unit: K}
  - {column: avg_Tcool, unit: K}
published: ns
pykan:  # Table 4
  depth: 1
  grid: 6
  k: 8
  lamb: 3.795e-05
  lamb_entropy: 0.00650
  lr_1: 2.0
  lr_2: 0.5
  reg_metric: edge_forward_sum
  steps: 25
fnn:  # Table 3
  hidden_nodes: [326, 127]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000944
  dropout: 0.0
