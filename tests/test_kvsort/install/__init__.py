"""The build, the compile cache, and what an upgrade must keep."""
