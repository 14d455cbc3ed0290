"""Phantoms: the objects in the tank. No module of this package imports torch."""
