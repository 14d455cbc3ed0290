"""Entry points that build databases and train networks."""
