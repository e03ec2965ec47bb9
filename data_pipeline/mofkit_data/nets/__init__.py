"""The RCSR's nets as places for building blocks: which nets fit some blocks, and how well."""
