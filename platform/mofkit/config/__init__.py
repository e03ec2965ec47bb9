"""One strict schema: options, settings, presets and the versions of stored formats."""
