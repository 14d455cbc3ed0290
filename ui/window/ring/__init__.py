"""The ring tomography page."""
