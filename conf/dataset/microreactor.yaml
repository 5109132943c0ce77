name: microreactor
title: Microreactor
files: [microreactor.csv]
recipe: microreactor  # adds three mirror images of each simulation, and turns fluxes into shares
group: [simulation]
split: group  # no image of a test row is trained on
inputs: [theta1, theta2, theta3, theta4, theta5, theta6, theta7, theta8]
targets: [fluxQ1, fluxQ2, fluxQ3, fluxQ4]
units:
  - {column: theta1, unit: rad}
  - {column: theta2, unit: rad}
  - {column: theta3, unit: rad}
  - {column: theta4, unit: rad}
  - {column: theta5, unit: rad}
  - {column: theta6, unit: rad}
  - {column: theta7, unit: rad}
  - {column: theta8, unit: rad}
published: microreactor
pykan:  # Table 4
  depth: 1
  grid: 8
  k: 3
  lamb: 1.217e-05
  lamb_entropy: 7.66581
  lr_1: 0.75
  lr_2: 1.25
  reg_metric: edge_forward_sum
  steps: 25
fnn:  # Table 3
  hidden_nodes: [199, 400]
  epochs: 200
  batch_size: 8
  learning_rate: 0.000114
  dropout: 0.0  # the table lists 0.322572, but the authors' code never switches it on
