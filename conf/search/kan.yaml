parsimony: {log_uniform: [0.5, 2.0]}
max_factors: {choice: [4, 10]}
hidden_layers: {choice: [[1], [2], [3], [4], [2, 2]]}
grid: {integer: [3, 10]}
k: {choice: [2, 3]}
smoothness: {log_uniform: [0.1, 10.0]}
sparsity: {log_uniform: [0.1, 10.0]}
