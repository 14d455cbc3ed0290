"""mwcam's own file formats. `registry.py` lists the kinds."""
