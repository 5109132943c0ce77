learning_rate: {log_uniform: [0.02, 0.3]}
max_leaf_nodes: {integer: [4, 63]}
min_samples_leaf: {choice: [5, 10, 20, 50, 200]}
l2_regularization: {log_uniform: [1.0e-3, 100.0]}
