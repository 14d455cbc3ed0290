"""Scanning of the planar retina."""
