"""Simulation: phantoms, their fields and the virtual bench. __init__.pyi lists the lazily loaded names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
