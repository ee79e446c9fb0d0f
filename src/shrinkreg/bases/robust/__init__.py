"""Bases that resist outliers."""
