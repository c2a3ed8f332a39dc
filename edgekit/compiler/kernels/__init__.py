"""The Python side of the kernels in templates/runtime/kernels/ that several operators share.

A module holds the records that its kernel receives, and a binder, which fills them for given operands.
"""
