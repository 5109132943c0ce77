# The spline network alone, tuned for its own accuracy and never turned into an equation.
_target_: kanbench.models.kan.KANRegressor
name: kan_spline
cost: 1
effort: ${effort}
hidden_layers: [2]
grid: 5
k: 3
smoothness: 1.0
sparsity: 1.0
start: auto
symbolic: false
validation_fraction: 0.2
