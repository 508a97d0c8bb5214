"""The step of the standard build that puts compiled kernels in the wheel."""
