"""Reconstruction of one plane from one view of the camera."""
