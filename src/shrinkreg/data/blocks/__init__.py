"""Data too large to hold at once: files, iterators of frames and Dask collections."""
