"""Two-dimensional tomography with a ring of antennas, for fields polarised along the cylinder's axis (TM)."""
