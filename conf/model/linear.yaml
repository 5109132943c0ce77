# Least squares, or with another loss the GLM with a log link.
_target_: kanbench.models.baselines.LinearRegressor
name: linear
cost: 0.1
