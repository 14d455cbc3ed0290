"""Training of the networks: databases, batches, losses, the loop and validation."""
