batch_size: {choice: [64, 128, 256, 512]}
learning_rate: {log_uniform: [1.0e-3, 5.0e-2]}
