"""The pages and panels of the live camera."""
