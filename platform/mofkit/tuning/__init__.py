"""Sweeps: Ray Tune runs the trials, and an Optuna study in a database remembers them."""
