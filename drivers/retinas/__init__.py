"""Controllers of the retina of modulated dipoles."""
