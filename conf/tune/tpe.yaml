trials: 0               # for `model`; 0 makes one fit with the configured settings
baselines: false        # true gives `trials` to each baseline that has a search space
baseline_trials: {}     # or a budget for one of them, as in +tune.baseline_trials.fnn=20
effort: 0.3             # of the equation search in a trial; the winner is refitted at the top-level `effort`
score_on: validation    # `test` scores trials on the test rows, as the paper did; the report then says so
validation_fraction: 0.2
spline_weight: 0.2      # a KAN's objective weighs the R² (or share of deviance explained) of its two stages
symbolic_weight: 0.8
random_trials: 8        # trials before TPE takes over
parallel: 4             # trials of one search that may run at once; part of the result, unlike `workers`
