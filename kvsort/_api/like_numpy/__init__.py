"""The functions of `kvsort.numpy`.

Each decides from its arguments, before any work, whether kvsort serves the call or NumPy does. So
it must pass on whatever kvsort would refuse with another type of error than NumPy's, or NumPy not
at all. Most calls take under a microsecond, and a frame a tenth of that, so each function tests for
a plain array itself. A bool as `axis` is passed on because NumPy takes it in some functions.
"""
