"""From the user's words to a checked method. Text is parsed here, and never evaluated."""

from shrinkreg.model.method.calls import from_call, read_call
from shrinkreg.model.method.method import OPTIONS, Method, base_of
from shrinkreg.model.method.paper_names import PAPER_NAMES

__all__ = ["OPTIONS", "PAPER_NAMES", "Method", "base_of", "from_call", "read_call"]
