learning_rate: {log_uniform: [0.02, 0.3]}
depth: {integer: [3, 8]}
l2_leaf_reg: {log_uniform: [0.5, 30.0]}
