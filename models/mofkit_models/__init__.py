"""Arrays in, numbers out: encoders, objectives and tree models, written for one device."""
