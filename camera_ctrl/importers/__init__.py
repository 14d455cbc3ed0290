"""Readers of other programs' file formats."""
