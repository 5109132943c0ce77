# The paper's feedforward baseline. A dataset's own `fnn:` block (Table 3) replaces the defaults.
_target_: kanbench.models.fnn.FNNRegressor
name: fnn
cost: 10
hidden_nodes: ${oc.select:dataset.fnn.hidden_nodes,[128,128]}
epochs: ${oc.select:dataset.fnn.epochs,200}
batch_size: ${oc.select:dataset.fnn.batch_size,64}
learning_rate: ${oc.select:dataset.fnn.learning_rate,1.0e-3}
dropout: ${oc.select:dataset.fnn.dropout,0.0}
device: ${device}
