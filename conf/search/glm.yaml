bands: {integer: [3, 30]}
alpha: {log_uniform: [1.0e-6, 1.0e-1]}
