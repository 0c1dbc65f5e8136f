"""Ads as JSON, for messages and databases. An expression is `{"$": TEXT}`."""

from __future__ import annotations

import json
from typing import Any

from roostd.lang.classad import ERROR, Expr


def _encode_expression(value: object) -> dict[str, str]:
    if isinstance(value, Expr):
        return {"$": value.text}
    if value is ERROR:
        return {"$": "error"}
    raise TypeError(f"{type(value).__name__} is not a ClassAd value")


def _decode_expression(fields: dict[str, Any]) -> Any:
    if "$" in fields and len(fields) == 1 and isinstance(fields["$"], str):
        return Expr(fields["$"])
    return fields


# ASCII only, so that file names that are not UTF-8 survive as escaped surrogates.
dumps = json.JSONEncoder(separators=(",", ":"), default=_encode_expression, check_circular=False).encode
_with_expressions = json.JSONDecoder(object_hook=_decode_expression).decode
_plain = json.JSONDecoder().decode


def loads(text: str) -> Any:
    return _with_expressions(text) if '{"$":' in text else _plain(text)
