# @package _global_
# The paper's eleven cases: our tuned KAN, and pykan and the FNN at their published settings.
name: paper
datasets: [chf, fp, lwr, heat, microreactor, pc, pc_a, pc_b, pc_c, ns, nxs]
baselines: [pykan, fnn]
effort: 10.0
rung: best
tune:
  trials: 25
  effort: 0.15
shap:
  models: ["${model.name}", pykan, fnn]
  max_evaluations: null
