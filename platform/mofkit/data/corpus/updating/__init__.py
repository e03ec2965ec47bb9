"""`prepare --update`: labels and MOFs go into a corpus that keeps its rows, their order and their views."""
