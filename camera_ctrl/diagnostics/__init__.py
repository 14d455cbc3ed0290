"""Step-by-step diagnosis of a camera, from its cables to a first frame."""
