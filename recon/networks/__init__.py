"""Network layers, their valid ranges, and the files that hold their weights."""
