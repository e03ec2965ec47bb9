"""A Gaussian process on descriptors of the whole MOF, for few labels."""
