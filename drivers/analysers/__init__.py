"""Vector network analysers."""
