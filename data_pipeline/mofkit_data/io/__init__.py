"""Archives, structure formats and tables in; results out."""
