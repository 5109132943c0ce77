# @package _global_
# What `kanbench score` runs.
defaults:
  - override /model: saved

shap:
  models: []
