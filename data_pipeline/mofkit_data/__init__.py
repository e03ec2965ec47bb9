"""Chemistry in, arrays out: CIFs, MOFids, tables and the views that models read."""
