# The price on length steers the equation. The rest shape the spline network, whose score counts for a fifth.
parsimony: {log_uniform: [0.6, 1.5]}
hidden_layers: {choice: [[1], [2], [3], [4]]}
grid: {integer: [3, 10]}
smoothness: {log_uniform: [0.1, 10.0]}
sparsity: {log_uniform: [0.1, 10.0]}
