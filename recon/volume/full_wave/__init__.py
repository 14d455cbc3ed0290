"""Full-wave inversion: fit a layered model of the breast to every view of a rotation scan."""
