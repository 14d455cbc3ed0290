"""The user interfaces: the desktop window and the `mwcam` command."""
