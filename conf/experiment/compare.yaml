# @package _global_
# What `kanbench compare` runs: the railway study's protocol, for any dataset.
defaults:
  - override /compare: railway

baselines: [kan_spline, mlp, fnn, linear, catboost, gplearn]
baseline:
  fnn:
    epochs: 100
  mlp:
    hidden_layers: ${oc.select:model.hidden_layers,[2]}
tune:
  trials: 3
  baselines: true
  baseline_trials:
    gplearn: 0    # as in the study: its evolution is its search
  random_trials: 2
  parallel: 1     # the folds keep the workers busy, so each trial can learn from all before it
shap:
  models: []
