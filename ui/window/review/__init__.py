"""Viewing, reprocessing and importing files."""
