"""Structures in other formats than CIF. Each is rewritten as a CIF, so that the same rules apply to all."""
