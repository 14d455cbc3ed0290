"""Threads that run the camera and reconstruct its frames for a live display."""
