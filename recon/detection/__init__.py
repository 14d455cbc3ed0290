"""Detection of changes and tumours in reconstructed data."""
