"""Sending mail without making a daemon wait for it."""

from __future__ import annotations

import asyncio
import logging
from typing import NamedTuple

from roostd.settings import Settings

MAX_WAITING = 10_000
TIMEOUT = 30

log = logging.getLogger(__name__)


class Letter(NamedTuple):
    to: str  # addresses or user names, with commas or spaces between
    subject: str
    body: str


class Postbox:
    def __init__(self) -> None:
        self._waiting: asyncio.Queue[tuple[Letter, Settings]] = asyncio.Queue(MAX_WAITING)

    def post(self, letter: Letter, settings: Settings) -> None:
        try:
            self._waiting.put_nowait((letter, settings))
        except asyncio.QueueFull:
            log.warning("not mailing %r: %d letters are waiting already", letter.subject, MAX_WAITING)

    async def deliver(self) -> None:
        while True:
            letter, settings = await self._waiting.get()
            try:
                await asyncio.to_thread(_send, letter, settings)
            except Exception as error:  # smtplib, email and subprocess share no narrower class
                log.warning("cannot mail %r to %r: %s", letter.subject, letter.to, error)
            self._waiting.task_done()

    async def emptied(self) -> None:
        await self._waiting.join()


def _send(letter: Letter, settings: Settings) -> None:
    # Imported here because most pools never send mail, and these cost every daemon megabytes.
    import shutil
    import smtplib
    import subprocess
    from email.headerregistry import Address
    from email.message import EmailMessage
    from email.utils import formatdate, make_msgid

    domain = settings.text("EMAIL_DOMAIN")
    names = letter.to.replace(",", " ").split()
    message = EmailMessage()
    message["From"] = settings.text("MAIL_FROM")
    message["To"] = [Address(addr_spec=name if "@" in name else f"{name}@{domain}") for name in names]
    message["Subject"] = " ".join(_printable(letter.subject).split())
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=domain)
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n".join(map(_printable, letter.body.splitlines())))
    if server := settings.text("SMTP_SERVER"):
        with smtplib.SMTP(server, local_hostname=domain, timeout=TIMEOUT) as smtp:
            smtp.send_message(message)
    elif sendmail := shutil.which("sendmail") or shutil.which("/usr/sbin/sendmail"):
        subprocess.run([sendmail, "-t", "-i"], input=bytes(message), timeout=TIMEOUT, check=True)
    else:
        raise OSError("this host has no sendmail; set SMTP_SERVER")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
