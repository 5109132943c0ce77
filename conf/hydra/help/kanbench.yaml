app_name: kanbench
header: ""
footer: ""
template: |
  kanbench turns a table into a closed-form equation, through Kolmogorov-Arnold networks.

  Commands (each has its own --help):
    kanbench fit FILE --target COL          your table: the equation, baselines and a report
    kanbench compare FILE --target COL      cross-validate against other models
    kanbench refit MODEL.json FILE          the same form, with new constants
    kanbench score MODEL.json FILE          judge a saved equation on new measurements
    kanbench predict MODEL.json FILE        apply a saved equation
    kanbench ladder MODEL.json              list a fit's equations, from short to accurate
    kanbench export MODEL.json --format F   python, c, fortran, latex or excel
    kanbench report DIR                     draw a saved run again
    kanbench ui                             browse the runs in MLflow

  Configured runs take Hydra's overrides, --multirun and --cfg job (which prints every setting):
    kanbench dataset=heat model=kan tune.trials=50 seed=1 out=DIR
    kanbench experiment=paper

  $APP_CONFIG_GROUPS
