# The paper's KAN, trained by pykan. A dataset's own `pykan:` block (Table 4) replaces the defaults.
_target_: kanbench.models.pykan.PykanRegressor
name: pykan
cost: 10
depth: ${oc.select:dataset.pykan.depth,1}
grid: ${oc.select:dataset.pykan.grid,5}
k: ${oc.select:dataset.pykan.k,3}
lamb: ${oc.select:dataset.pykan.lamb,1.0e-4}
lamb_entropy: ${oc.select:dataset.pykan.lamb_entropy,2.0}
lr_1: ${oc.select:dataset.pykan.lr_1,1.0}
lr_2: ${oc.select:dataset.pykan.lr_2,1.0}
reg_metric: ${oc.select:dataset.pykan.reg_metric,edge_forward_spline_n}
steps: ${oc.select:dataset.pykan.steps,50}
compiled: true    # our kernels evaluate the B-splines in training; false leaves that to pykan
symbolize: edges  # one function for each edge; kanbench adds our search; pykan is its own slow auto_symbolic
effort: ${effort}  # of that search
rung: ${rung}
device: ${device}
