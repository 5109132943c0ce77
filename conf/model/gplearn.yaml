# Symbolic regression by genetic programming. Needs the compare extra.
_target_: kanbench.models.baselines.GplearnRegressor
name: gplearn
cost: 10
population_size: 1000
generations: 20
parsimony_coefficient: 0.001
