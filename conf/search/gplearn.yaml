parsimony_coefficient: {log_uniform: [3.0e-4, 1.0e-2]}
