"""The empty space of a crystal: its geometry, and the energies of probes in it."""

NITROGEN_RADIUS = 1.655
"""In Å: the probe of CoRE MOF's surface areas."""
