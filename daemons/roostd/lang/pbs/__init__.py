"""PBS scripts, as Torque and PBS Pro read them: text in, a submit description out."""

from __future__ import annotations

import re

ENDINGS = (".pbs", ".qsub")


def is_script(text: str, source: str) -> bool:
    """Many sites call their scripts `job.sub`, and a submit file may keep `#PBS` lines as comments."""
    if source.lower().endswith(ENDINGS):
        return True
    if not ("#PBS" in text or "#pbs" in text) or not re.search(r"(?im)^\s*#PBS\b", text):
        return False
    return text.lstrip().startswith("#!") or not re.search(r"(?im)^[ \t]*queue\b(?![ \t]*=)", text)
