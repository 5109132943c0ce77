# CatBoost. Needs the compare extra.
_target_: kanbench.models.baselines.CatBoostRegressor
name: catboost
cost: 1
iterations: 500
learning_rate: 0.08
depth: 6
l2_leaf_reg: 3.0
