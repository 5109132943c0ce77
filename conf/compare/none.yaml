schemes: []       # any of random, time, group, repeated; null is the first three, as far as the dataset allows
folds: null       # 5, or more if the tests between the models need more to give a verdict
repeats: 30       # splits of the repeated scheme
features: []      # the numbers of inputs at which to measure accuracy, beside all of them
feature_models: []
