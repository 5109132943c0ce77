# A saved model.json, which is scored on all rows and not fitted. `kanbench score` sets it up.
_target_: kanbench.models.saved.SavedRegressor
name: saved
cost: 0.1
path: ""
checksum: null   # the file's SHA-256, which ties a run's folder to it
rung: null       # by default the saved one
