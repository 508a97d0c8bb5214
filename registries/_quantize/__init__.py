"""The calibrator's passes over the data. Only `registries` uses them."""
