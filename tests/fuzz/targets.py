"""Every target, by name."""

from tests.fuzz import descriptions, documents, expressions, records

TARGETS = expressions.TARGETS | descriptions.TARGETS | records.TARGETS | documents.TARGETS
