# A full polynomial with a ridge for each degree. It chooses its degree and its ridges itself.
_target_: kanbench.models.baselines.PolynomialRegressor
name: polynomial
cost: 0.3
max_degree: 6
max_terms: 500
