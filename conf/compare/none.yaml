schemes: []       # any of random, time, group, repeated; null is the first three, as far as the dataset allows
folds: 5
repeats: 30       # splits of the repeated scheme
features: []      # the numbers of inputs at which to measure accuracy, beside all of them
feature_models: []
