"""The ClassAd language, in the syntax of submit and configuration files.

An ad is a plain dict. Importing this package loads no parser, compiler or function until one is needed.
"""

from roostd.lang.classad.evaluation import attribute, evaluate, parse
from roostd.lang.classad.inputs import depends_on_time, references
from roostd.lang.classad.names import is_name, lookup, put, spelling
from roostd.lang.classad.values import (
    ERROR,
    Ad,
    Expr,
    ExprError,
    Value,
    is_true,
    quote,
    to_json,
    type_name,
    unparse,
)

__all__ = [
    "ERROR",
    "Ad",
    "Expr",
    "ExprError",
    "Value",
    "attribute",
    "depends_on_time",
    "evaluate",
    "is_name",
    "is_true",
    "lookup",
    "parse",
    "put",
    "quote",
    "references",
    "spelling",
    "to_json",
    "type_name",
    "unparse",
]
