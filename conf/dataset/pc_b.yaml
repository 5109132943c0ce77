name: pc_b
title: Power control, region B
files: [crx.csv, powery.csv]
inputs: [CR1, CR2, CR3, CR4, CR5, CR6]
targets: [B-1, B-2, B-4, B-5, B-7, B-8]
units:
  - {column: CR1, unit: cm}
  - {column: CR2, unit: cm}
  - {column: CR3, unit: cm}
  - {column: CR4, unit: cm}
  - {column: CR5, unit: cm}
  - {column: CR6, unit: cm}
  - {column: B-1, unit: W}
  - {column: B-2, unit: W}
  - {column: B-4, unit: W}
  - {column: B-5, unit: W}
  - {column: B-7, unit: W}
  - {column: B-8, unit: W}
published: pc_b
pykan:  # Table 4
  depth: 1
  grid: 3
  k: 2
  lamb: 1.112e-06
  lamb_entropy: 0.96268
  lr_1: 0.75
  lr_2: 1.0
  reg_metric: edge_forward_sum
  steps: 250
fnn:  # Table 3
  hidden_nodes: [309]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000832
  dropout: 0.0
