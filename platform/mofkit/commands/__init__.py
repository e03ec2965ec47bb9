"""One module for each command. `run` takes its options."""
