# kanbench.nn's KAN, trained by mini-batch Adam and then turned into an equation.
_target_: kanbench.models.adam_kan.AdamKANRegressor
name: adam_kan
cost: 5
hidden_layers: [5]
basis: bspline  # or rbf
grid: 5
k: 3
residual: true
spline_weight: true
epochs: 200
batch_size: 128
learning_rate: 0.005
l1: 1.0e-4
entropy: 1.0e-4
grid_updates: 3
final_grid: null  # the number of cells after a grid extension at half time
symbolic: true
effort: ${effort}
rung: ${rung}
device: ${device}
