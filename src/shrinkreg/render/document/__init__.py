"""One description of what to show, and a writer for each place where it is shown.

Every string in a document is plain text. Only the writers know markup, and each escapes all of it.
"""

from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes, ShownNumber, Table
from shrinkreg.render.document.document import FORMATS, Document

__all__ = [
    "FORMATS",
    "Block",
    "Code",
    "Document",
    "Facts",
    "Heading",
    "Notes",
    "ShownNumber",
    "Table",
]
