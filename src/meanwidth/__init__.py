"""Recover a structured signal from few linear or phaseless measurements.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import meanwidth`
costs next to nothing.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
