"""Which MOFs of a corpus to label next."""
