"""Continuous-wave sources."""
