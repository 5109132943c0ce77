# @package _global_
# What `kanbench compare` runs for counts and costs. Portfolios are large, so nothing is tuned by default.
defaults:
  - compare
  - _self_

baselines: [glm, boosting]
tune:
  trials: 0
compare:
  features: []
  feature_models: [glm, boosting]   # these also get the holdout fit, for the governance section
