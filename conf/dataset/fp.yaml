name: fp
title: Materials and fuel performance
files: [fp_inp.csv, fp_out.csv]
inputs: [fuel_dens, porosity, clad_thick, pellet_OD, pellet_h, gap_thick, inlet_T, enrich, rough_fuel,
  rough_clad, ax_pow, clad_T, pressure]
targets: [fis_gas_produced, max_fuel_centerline_temp, max_fuel_surface_temp, radial_clad_dia]
units:
  - {column: fuel_dens, unit: kg/m³}
  - {column: clad_thick, unit: m}
  - {column: pellet_OD, unit: m}
  - {column: pellet_h, unit: m}
  - {column: gap_thick, unit: m}
  - {column: inlet_T, unit: K}
  - {column: rough_fuel, unit: m}
  - {column: rough_clad, unit: m}
  - {column: clad_T, unit: K}
  - {column: pressure, unit: Pa}
  - {column: fis_gas_produced, unit: mol}
  - {column: max_fuel_centerline_temp, unit: K}
  - {column: max_fuel_surface_temp, unit: K}
  - {column: radial_clad_dia, unit: m}
published: fp
pykan:  # Table 4
  depth: 1
  grid: 8
  k: 7
  lamb: 2.043e-05
  lamb_entropy: 5.03464
  lr_1: 1.5
  lr_2: 1.75
  reg_metric: edge_forward_sum
  steps: 75
fnn:  # Table 3
  hidden_nodes: [66, 400]
  epochs: 200
  batch_size: 8
  learning_rate: 0.001000
  dropout: 0.0
