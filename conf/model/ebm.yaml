# InterpretML's explainable boosting machine. Needs the actuarial extra.
_target_: kanbench.models.baselines.EBMRegressor
name: ebm
cost: 5
interactions: 10  # 0 is the additive model
outer_bags: 2
max_rounds: 5000
