"""Compare weighted point sets by exact optimal transport, on Dask.

The public names are listed in ``__init__.pyi``. Each loads on first use, so that ``import dasksim``
and ``dasksim --help`` cost nothing.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
