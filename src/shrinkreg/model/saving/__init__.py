"""A fit as a JSON file: what prediction needs, and none of the rows. Loading runs no code."""
