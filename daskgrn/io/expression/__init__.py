"""Readers of expression. Each gives a `RawMatrix`, which `gathering` makes an Expression."""
