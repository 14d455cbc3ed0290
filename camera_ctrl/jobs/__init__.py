"""Jobs that turn one file into another, or into a report."""
