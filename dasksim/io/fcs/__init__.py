"""Flow Cytometry Standard files, versions 2.0 to 3.2, and Coulter's ``.lmd``.

NumPy decodes them. FlowIO reads neither 24-bit nor mixed data, and misplaces channels after an
empty keyword; fcsparser needs NumPy 1; and FlowCal stops at version 3.1.
"""

from dasksim.io.fcs.events import open_fcs

__all__ = ["open_fcs"]
