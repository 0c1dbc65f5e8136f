"""The starter's main loop."""

from __future__ import annotations

import os

from roostd.ckpt.images import checkpoint_kind
from roostd.errors import RoostError
from roostd.jobs import Account
from roostd.lang.classad import Ad
from roostd.parallel import is_wide
from roostd.shell import processes
from roostd.shell.accounts import account_named, become_and_keep_powers, entry_of
from roostd.shell.files import remove_tree
from roostd.startd.starter.channel import Channel, Hangup
from roostd.startd.starter.run import Run, enrol
from roostd.startd.starter.scratch import Scratches
from roostd.wire.framing import Message
from roostd.wire.runs import refused


class Starter:
    def __init__(self, execute: str) -> None:
        self.folder = os.path.join(execute, str(os.getpid()))
        self.channel = Channel()
        self.scratches = Scratches(self.folder)
        self.niceness = 0
        self._owner: Account | None = None

    def serve(self) -> None:
        processes.adopt_orphans()
        try:
            os.mkdir(self.folder, 0o700)  # never one that is there, which may be some user's
        except OSError as error:
            raise SystemExit(f"A starter cannot make {self.folder}: {error.strerror}.") from None
        enrol(self.folder, [])
        try:
            while True:
                for message in self.channel.receive(self.scratches.tidy()):
                    self._obey(message)
        except Hangup:
            remove_tree(self.folder)

    def _obey(self, message: Message) -> None:
        """Between runs, any order but `run` is late for the last one."""
        if message.pop("_op", None) == "run":
            if (more := message.pop("nice") - self.niceness) > 0:
                os.nice(more)
                self.niceness += more
            try:
                as_owner, guest = message.pop("as_owner"), message.pop("as_guest", None)
                if guest is not None:
                    self._become(account_named(guest))
                elif as_owner:
                    self._become(Account(message["job"]["Owner"], message["job"]["OwnerUid"]))
            except RoostError as error:
                result = refused(str(error))
            else:
                result = _course_of(message["job"])(self.channel, self.scratches, **message).to_its_end()
            self.channel.send({"_op": "ended", "result": result})
        elif "_id" in message:
            self.channel.send({"_re": message["_id"], "_error": "The job is not running."})

    def _become(self, owner: Account) -> None:
        if owner != self._owner:
            entry = entry_of(owner)
            if self._owner:  # so we are root no longer
                raise RoostError(f"{owner.name}'s uid has changed")
            os.chown(self.folder, entry.pw_uid, entry.pw_gid)
            become_and_keep_powers(entry)
            self._owner = owner


def _course_of(job: Ad) -> type[Run]:
    if is_wide(job):  # imported late, since most starters never need them
        from roostd.startd.starter.node import NodeRun

        return NodeRun
    match checkpoint_kind(job):
        case "transparent":
            from roostd.startd.starter.transparent import TransparentRun

            return TransparentRun
        case "self-made":
            from roostd.startd.starter.self_made import SelfMadeRun

            return SelfMadeRun
    return Run


def main(name: str, execute: str) -> None:
    processes.close_inherited()
    Starter(execute).serve()
