"""Corpora, labels and splits; inputs and results."""
