"""Arrays in, numbers out: encoders, tasks and tree models, written for one device."""
