# @package _global_
# The equation beside a GLM, an EBM and boosting, with the report's governance section.
defaults:
  - fit
  - _self_

baselines: [glm, ebm, boosting]
