"""The display of camera frames, shared by the live and review pages."""
