name: pc_a
title: Power control, region A
files: [crx.csv, powery.csv]
inputs: [CR1, CR2, CR3, CR4, CR5, CR6]
targets: [A-2]
units:
  - {column: CR1, unit: cm}
  - {column: CR2, unit: cm}
  - {column: CR3, unit: cm}
  - {column: CR4, unit: cm}
  - {column: CR5, unit: cm}
  - {column: CR6, unit: cm}
  - {column: A-2, unit: W}
published: pc_a
pykan:  # Table 4
  depth: 1
  grid: 4
  k: 7
  lamb: 4.284e-05
  lamb_entropy: 0.02540
  lr_1: 1.5
  lr_2: 1.25
  reg_metric: edge_forward_sum
  steps: 25
fnn:  # Table 3
  hidden_nodes: [309]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000832
  dropout: 0.0
