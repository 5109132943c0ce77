hidden_nodes: {choice: [[100], [300], [64, 64], [128, 128], [300, 150], [250, 180, 50]]}
batch_size: {choice: [32, 64, 128, 256]}
learning_rate: {log_uniform: [1.0e-4, 1.0e-2]}
dropout: {choice: [0.0, 0.1, 0.3]}
