"""The bench of the planar camera: a horn, a retina of modulated dipoles and a turntable."""
