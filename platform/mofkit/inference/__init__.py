"""Bundles, their calibration and domain, the predictor, and its requests over HTTP."""
