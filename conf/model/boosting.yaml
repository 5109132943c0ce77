# scikit-learn's histogram gradient boosting.
_target_: kanbench.models.baselines.BoostingRegressor
name: boosting
cost: 0.5
learning_rate: 0.1
max_iter: 200
max_leaf_nodes: 31
min_samples_leaf: 20
l2_regularization: 0.0
