"""Train, tune and serve models for metal-organic frameworks."""
