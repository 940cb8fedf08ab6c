"""The `tables` network: a sum of learned tables, one for each small shape of cells."""
