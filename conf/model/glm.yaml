# A GLM on quantile bands, fitted by glum. Needs the actuarial extra.
_target_: kanbench.models.baselines.GLMRegressor
name: glm
cost: 0.2
bands: 10
alpha: 1.0e-4
