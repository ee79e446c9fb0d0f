from shrinkreg.core.rows import mapped

__all__ = ["mapped"]
