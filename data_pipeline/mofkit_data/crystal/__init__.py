"""The structure, CIFs, bonds, neighbours and duplicates."""
