# @package _global_
# What `kanbench compare` runs under a relative, absolute, quantile or worst error: the models that take one.
defaults:
  - compare
  - _self_

baselines: [kan_spline, linear, boosting]
compare:
  feature_models: ["${model.name}", linear]
