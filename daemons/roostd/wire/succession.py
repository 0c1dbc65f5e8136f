"""Which of two links speaks for a daemon that keeps only one."""

from __future__ import annotations

from roostd.wire.link import Link


def prevails(link: Link, incumbent: Link | None) -> bool:
    """Closes the older of the two. False if that is `link`.

    Its words may arrive after its successor's: the kernel goes on sending for a daemon that has died.
    """
    if incumbent is None or incumbent is link or incumbent.closed:
        return True
    min(link, incumbent, key=lambda each: each.number).close()
    return not link.closed
