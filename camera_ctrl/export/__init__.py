"""Writers of files for other programs and for print. `formats.py` lists them."""
