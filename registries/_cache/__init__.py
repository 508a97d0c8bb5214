"""Arrays as keys: `TensorKey`, `TensorMap` and `memoize`."""
