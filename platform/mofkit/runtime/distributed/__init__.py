"""Ray: starting it, finding it, and spreading work over it."""
