"""Submit files: text in, job ads out."""

from roostd.lang.macros.programs import ProgramNeeded
from roostd.lang.macros.table import Notice
from roostd.lang.submit.description import Description, Expansion, is_reserved, parse, read, working_folder
from roostd.lang.submit.writing import arguments_value, literal

__all__ = [
    "Description",
    "Expansion",
    "Notice",
    "ProgramNeeded",
    "arguments_value",
    "is_reserved",
    "literal",
    "parse",
    "read",
    "working_folder",
]
