name: chf
title: Critical heat flux
caveat: >-
  The paper's experimental CHF table is not public. These rows are its authors' synthetic stand-in, so the
  figures cannot be compared with the published ones.
# If you own the real table, set `path` (and `test_path`, if it is already split).
files: [chf_train_synth.csv]
test_files: [chf_test_synth.csv]
inputs: [D (m), L (m), P (kPa), G (kg m-2s-1), Tin (C), Xe (-)]
targets: [CHF (kW m-2)]
units:
  - {column: D (m), unit: m}
  - {column: L (m), unit: m}
  - {column: P (kPa), unit: kPa}
  - {column: G (kg m-2s-1), unit: kg m-2s-1}
  - {column: Tin (C), unit: C}
  - {column: CHF (kW m-2), unit: kW m-2}
published: chf
pykan:  # Table 4
  depth: 1
  grid: 9
  k: 2
  lamb: 5.123e-06
  lamb_entropy: 7.71662
  lr_1: 2.0
  lr_2: 1.75
  reg_metric: edge_forward_spline_u
  steps: 100
fnn:  # Table 3
  hidden_nodes: [231, 138, 267]
  epochs: 200
  batch_size: 64
  learning_rate: 0.000931
  dropout: 0.0  # the table lists 0.499590, but the authors' code never switches it on
