# The spline network alone, tuned for its own accuracy and never turned into an equation.
defaults:
  - kan
  - _self_

name: kan_spline
cost: 1
symbolic: false
