"""Dubito's library: images, studies, models and the learning loop, with no user interface.

The names in `__all__` are the public API. They are listed in `__init__.pyi`, and each is imported
when it is first used. Everything else in this package may change without notice.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

NOT_A_DEVICE = "For research and teaching. Not a medical device."
