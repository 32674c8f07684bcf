"""The decisions of a sweep, as functions of its record. Nothing here stores or runs anything.

    plan       what the service remembers of a sweep: an arm for each algorithm, and the trials
    spaces     the points of a space, and the parameters that one stands for
    sampling   the next point to try, which `tpe` gets from Optuna
    halving    the values that a trial must reach so as not to be pruned
    ranking    the leader, the leaderboard, and which arm gets the next trial
    auto       which algorithms suit a target

`services.sweeps` accepts a sweep, and `services.sweep_driver` moves it on.
"""
