"""Bundles, and the one predictor that reads them. Nothing here needs Ray."""
