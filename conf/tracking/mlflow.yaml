enabled: true
uri: null               # by default MLFLOW_TRACKING_URI, or else SQLite in outputs/mlflow.db
experiment: kanbench
