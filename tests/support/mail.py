"""An SMTP server on loopback that keeps what it is sent."""

import email
import email.policy
import socket
from contextlib import contextmanager

from aiosmtpd.controller import Controller


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.letters = []

    async def handle_DATA(self, server, session, envelope):
        letter = email.message_from_bytes(envelope.content, policy=email.policy.default)
        letter.recipients = envelope.rcpt_tos
        self.letters.append(letter)
        return "250 OK"


@contextmanager
def smtp_server():
    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=60)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
