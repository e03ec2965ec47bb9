"""A corpus: structures, MOFids and labels in sharded Parquet, with the views cached beside them."""
