"""Turntables."""
