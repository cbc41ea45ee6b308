"""Reading examples and inputs from CSV, TSV, xlsx, JSON and JSON Lines."""
