# @package _global_
# One dataset through every stage: tuning, the equation, the FNN, SHAP, the report and MLflow.
baselines: [fnn]
effort: 3.0
tune:
  trials: 12
