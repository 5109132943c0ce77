name: pc
title: Power control, full core
files: [crx.csv, powery.csv]
inputs: [CR1, CR2, CR3, CR4, CR5, CR6]
targets: [A-2, B-1, B-2, B-4, B-5, B-7, B-8, C-1, C-2, C-3, C-4, C-5, C-6, C-7, C-8, C-9, C-10, C-11, C-12,
  C-13, C-14, C-15]
units:
  - {column: CR1, unit: cm}
  - {column: CR2, unit: cm}
  - {column: CR3, unit: cm}
  - {column: CR4, unit: cm}
  - {column: CR5, unit: cm}
  - {column: CR6, unit: cm}
  - {column: A-2, unit: W}
  - {column: B-1, unit: W}
  - {column: B-2, unit: W}
  - {column: B-4, unit: W}
  - {column: B-5, unit: W}
  - {column: B-7, unit: W}
  - {column: B-8, unit: W}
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
published: pc
pykan:  # Table 4
  depth: 1
  grid: 7
  k: 6
  lamb: 3.370e-04
  lamb_entropy: 5.77322
  lr_1: 1.75
  lr_2: 0.5
  reg_metric: edge_forward_spline_u
  steps: 150
fnn:  # Table 3
  hidden_nodes: [309]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000832
  dropout: 0.0
