"""Numbers and findings, as they read in a sentence. Nothing here prints."""
