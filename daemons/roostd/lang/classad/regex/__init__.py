"""Perl-style regular expressions on bytes, matched within a budget.

Python's `re` can take years over a short pattern, and nothing can interrupt it in a thread.
"""

from roostd.lang.classad.regex.matcher import Spans, compile_pattern

__all__ = ["Spans", "compile_pattern"]
