# A tanh perceptron of the KAN's widths: if you change model.hidden_layers, change these too.
_target_: kanbench.models.fnn.MLPRegressor
name: mlp
cost: 1
hidden_layers: [2]
epochs: 200
batch_size: 128
learning_rate: 0.01
device: ${device}
