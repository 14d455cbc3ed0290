"""Reconstruction in three dimensions, from a rotation scan."""
