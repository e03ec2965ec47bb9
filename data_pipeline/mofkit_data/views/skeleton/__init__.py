"""A MOF's heavy atoms and their bonds, described from its crystal or from its MOFid's molecules."""
