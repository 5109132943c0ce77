name: pc_c
title: Power control, region C
files: [crx.csv, powery.csv]
inputs: [CR1, CR2, CR3, CR4, CR5, CR6]
targets: [C-1, C-2, C-3, C-4, C-5, C-6, C-7, C-8, C-9, C-10, C-11, C-12, C-13, C-14, C-15]
units:
  - {column: CR1, unit: cm}
  - {column: CR2, unit: cm}
  - {column: CR3, unit: cm}
  - {column: CR4, unit: cm}
  - {column: CR5, unit: cm}
  - {column: CR6, unit: cm}
  - {column: C-1, unit: W}
  - {column: C-2, unit: W}
  - {column: C-3, unit: W}
  - {column: C-4, unit: W}
  - {column: C-5, unit: W}
  - {column: C-6, unit: W}
  - {column: C-7, unit: W}
  - {column: C-8, unit: W}
  - {column: C-9, unit: W}
  - {column: C-10, unit: W}
  - {column: C-11, unit: W}
  - {column: C-12, unit: W}
  - {column: C-13, unit: W}
  - {column: C-14, unit: W}
  - {column: C-15, unit: W}
published: pc_c
pykan:  # Table 4
  depth: 1
  grid: 3
  k: 3
  lamb: 9.739e-06
  lamb_entropy: 7.04743
  lr_1: 1.0
  lr_2: 1.5
  reg_metric: edge_forward_spline_n
  steps: 150
fnn:  # Table 3
  hidden_nodes: [309]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000832
  dropout: 0.0
