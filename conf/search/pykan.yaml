# The paper's Table 2.
depth: {choice: [1, 2]}
grid: {choice: [3, 4, 5, 6, 7, 8, 9, 10]}
k: {choice: [2, 3, 4, 5, 6, 7, 8]}
steps: {choice: [25, 50, 75, 100, 125, 150, 200, 250]}
lamb: {uniform: [0.0, 0.001]}
lamb_entropy: {uniform: [0.0, 10.0]}
lr_1: {choice: [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]}
lr_2: {choice: [0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0]}
reg_metric: {choice: [edge_forward_spline_n, edge_forward_sum, edge_forward_spline_u, edge_backward, node_backward]}
