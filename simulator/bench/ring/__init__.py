"""The bench of ring tomography: a ring of antennas behind a switch matrix."""
