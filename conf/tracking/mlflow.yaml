enabled: true
uri: null               # by default MLFLOW_TRACKING_URI, or else SQLite in outputs/mlflow.db
experiment: kanbench
log_rows: false         # true also sends predictions.csv, which holds the test rows' real targets
