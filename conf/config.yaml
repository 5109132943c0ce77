defaults:
  - dataset_defaults   # every key of a dataset, from kanbench.tables.datasets.spec
  - dataset: heat
  - model: kan
  - optional search: ${model}
  - tune: tpe
  - shap: kernel
  - tracking: mlflow
  - compare: none
  - _self_
  - experiment: null
  - override hydra/help: kanbench
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: null        # of the folder under outputs/; the dataset's by default
datasets: []      # several cases; dataset=NAME on the command line overrules it
baselines: []     # more models, run on the same rows
baseline: {}      # their settings, as in +baseline.fnn.epochs=50
seed: 42          # of the splits, the search and the models
effort: 1.0       # multiplies the work that the equation search spends on the final fit
rung: readable    # or best, or a number: the equation that each KAN scores and saves; model.rung is the main one's
cv_folds: 5       # that score a fit on all rows: of a table of up to 100, or with dataset.test_size=0
device: cpu       # or cuda, for the torch models
out: null         # outputs/<name>/<time>/ by default
workers: null     # processes; by default one for each core, unless the run is small
cluster: null     # the address of a Dask scheduler, such as tcp://127.0.0.1:8786

# The runner owns the output folder, so Hydra writes nothing beside it.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${scratch:}
    subdir: .
