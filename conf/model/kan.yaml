# The equation, through kanbench's own engine. `kanbench model=kan --cfg job` prints all of its settings,
# whose defaults are those of KANRegressor: max_size, parsimony, library, hidden_layers, grid, k, ...
defaults:
  - /engine_defaults@_here_
  - _self_

_target_: kanbench.models.kan.KANRegressor
name: kan
cost: 2
formula: null     # a form to keep, as in "C * Re**m * learn(Pr)"
constants: null   # those of the formula that are fitted, as in {C: 0.023, m: null}
effort: ${effort}
rung: ${rung}
loss: ${dataset.loss}
tweedie_power: ${dataset.tweedie_power}
dimensionless: false        # fit between dimensionless groups, from the columns' units
quantile: ${dataset.quantile}
ranges: null                # as {T:[293,610]}; dataset.ranges takes any column name
calibration_fraction: 0.0   # the share of the training rows set aside for intervals and tolerance limits
