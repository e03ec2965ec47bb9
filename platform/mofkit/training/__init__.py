"""The one trainer: a job in, weights out."""
