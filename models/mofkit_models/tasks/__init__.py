"""One file for each objective: its settings, corruption, head, loss and scores."""
