# pykan's splines as the start of kanbench's search, which refits and extends the equation.
defaults:
  - pykan
  - _self_

name: pykan_search
cost: 20
symbolize: kanbench
