"""Scanning of a ring of antennas through a switch matrix."""
