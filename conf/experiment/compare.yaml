# @package _global_
# What `kanbench compare` runs: the railway study's protocol, for any dataset.
defaults:
  - override /compare: railway

baselines: [kan_spline, mlp, fnn, linear, catboost, gplearn]
tune:
  trials: 4
  baseline_trials: {kan_spline: 4, mlp: 2, fnn: 2, catboost: 3}
  random_trials: 2
  parallel: 1   # the folds keep the workers busy, so each trial can learn from all before it
shap:
  models: []
