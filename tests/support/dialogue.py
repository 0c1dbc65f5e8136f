"""A command on a terminal of its own, and someone typing at it."""

import codecs
import fcntl
import os
import select
import struct
import subprocess
import termios
import time


class Dialogue:
    def __init__(self, argv, **options):
        self._terminal, self._its_end = os.openpty()
        self.resize(24, 80)
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self._its_end)
        self.process = subprocess.Popen(["setsid", "--ctty", *argv], **ends, **options)
        self.screen = ""  # all that it has printed
        self._seen = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a read may end inside a character

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._terminal)
        os.close(self._its_end)

    def expect(self, text):
        deadline = time.monotonic() + 90
        while (found := self.screen.find(text, self._seen)) < 0:
            running = self.process.poll() is None
            assert (self._read() or running) and time.monotonic() < deadline, f"no {text!r} in {self.screen}"
        self._seen = found + len(text)

    def answer(self, question, reply):
        self.expect(question)
        self.type(f"{reply}\n")

    def type(self, keys):
        os.write(self._terminal, keys.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def end(self):
        """Its exit status, once it has left the terminal as it found it."""
        while self.process.poll() is None:
            self._read()
        while self._read():
            pass
        assert "Traceback" not in self.screen, self.screen
        normal = termios.ECHO | termios.ICANON
        assert termios.tcgetattr(self._its_end)[3] & normal == normal
        return self.process.returncode

    def _read(self):
        ready = select.select([self._terminal], [], [], 0.05)[0]
        if ready:
            self.screen += self._decoder.decode(os.read(self._terminal, 65536))
        return bool(ready)
