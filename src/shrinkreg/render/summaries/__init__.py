"""What each kind of result says about itself, as a `Document`."""
