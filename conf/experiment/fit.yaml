# @package _global_
# What `kanbench fit` runs.
baselines: [linear, boosting]
shap:
  models: ["${model.name}"]
  max_centres: 20
  max_evaluations: 2000000
