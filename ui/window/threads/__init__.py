"""Background threads and their channels to the GUI thread."""
