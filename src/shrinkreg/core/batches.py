from shrinkreg.core.rows import batch_shape, members_of

__all__ = ["batch_shape", "members_of"]
