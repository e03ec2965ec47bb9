"""The empty space of a crystal: its geometry, and the energies of probes in it."""
