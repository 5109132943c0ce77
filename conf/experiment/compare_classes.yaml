# @package _global_
# What `kanbench compare` runs on two classes: the models that give a probability.
defaults:
  - compare
  - _self_

baselines: [kan_spline, linear, boosting]
compare:
  features: []
  feature_models: [linear, boosting]   # these also get the holdout fit, for the charts
