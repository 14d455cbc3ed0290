"""The camera's API, without a user interface. The names in __init__.pyi load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
