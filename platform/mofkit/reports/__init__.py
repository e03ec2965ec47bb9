"""The HTML page on one model or several. It is drawn from bundles and their stored evaluations."""
