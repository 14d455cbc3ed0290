"""Image plots and line charts."""
