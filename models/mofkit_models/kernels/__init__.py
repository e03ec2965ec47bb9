"""The layers and array operations that encoders share."""
