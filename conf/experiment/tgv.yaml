# @package _global_
# The railway study's protocol on SNCF's TGV delays. Give the file as dataset.path=FILE.
defaults:
  - compare
  - override /dataset: tgv
  - _self_

effort: 2.0
baseline:
  kan_spline:
    effort: 1.0
  fnn:
    epochs: 30
