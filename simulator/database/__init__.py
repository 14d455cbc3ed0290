"""Training and test databases."""
