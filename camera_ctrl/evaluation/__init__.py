"""Studies that score reconstruction methods against ground truth."""
