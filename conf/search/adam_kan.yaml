hidden_layers: {choice: [[2], [3], [5], [8]]}
grid: {integer: [3, 10]}
learning_rate: {log_uniform: [1.0e-3, 3.0e-2]}
l1: {log_uniform: [1.0e-6, 1.0e-3]}
entropy: {log_uniform: [1.0e-6, 1.0e-3]}
