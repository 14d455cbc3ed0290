"""Slices for ring tomography, and their scans."""
