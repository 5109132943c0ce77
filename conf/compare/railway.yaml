defaults:
  - none
  - _self_

schemes: null
features: [1, 2, 4, 8, 16]
feature_models: ["${model.name}", linear, gplearn]
