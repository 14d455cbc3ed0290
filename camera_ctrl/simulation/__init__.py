"""The camera's side of the virtual bench."""
