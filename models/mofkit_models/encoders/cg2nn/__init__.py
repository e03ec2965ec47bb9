"""CG2-NN: a network on the building blocks of a MOFid, with its fixed embeddings."""
