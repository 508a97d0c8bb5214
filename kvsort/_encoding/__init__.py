"""From keys of any type to columns of codes: unsigned integers that compare as the keys do."""
