"""MOFids, SMILES, building blocks and their shapes."""
