"""Finding the keys at given places of the sort, for quantiles and partitions."""
