"""Operations built on the sort: one driver each, on flat columns, beside its kernels."""
