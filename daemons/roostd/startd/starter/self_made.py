"""The run of a job that saves its own state: it exits, its files are stored, and it is started again."""

from __future__ import annotations

import math
import os
import time
from contextlib import suppress

from roostd.ads import text_of
from roostd.ckpt.images import images_of
from roostd.shell import processes
from roostd.shell.clock import uptime
from roostd.startd.starter.run import signal_number
from roostd.startd.starter.saving import SavingRun
from roostd.startd.starter.tree import Tree
from roostd.wire.runs import Result

HANDLER_SECONDS = 10.0  # for a job that has just started to get ready for its checkpoint_sig
ANSWER_SECONDS = 600.0  # for it to exit after that signal
_SECTION = "sandbox"


class SelfMadeRun(SavingRun):
    KIND = "self-made"

    _wanted_since = math.inf
    _signalled_at = math.inf

    def _run(self) -> Result:
        self._receive()
        if self._resumes and self._sandbox:
            with self._resuming():
                self._unpack({_SECTION: self._scratch})
        tree = self._begin(self._new_tree(self._launch(append=bool(self._sandbox) or self._rewind_streams())))
        while True:
            self._watch(tree)
            has_saved = self._has_saved(tree)
            if not (has_saved or self._vacating):
                return self._finish(tree)
            if has_saved or text_of(self._job, "WhenToTransferOutput") == "ON_EXIT_OR_EVICT":
                self._save()
            if self._vacating:
                return self._leave()
            tree.begin_again(self._launch(append=True))
            self._begin(tree)

    def _save(self) -> None:
        if not self._may_save:
            return
        with self._saving():
            if self._sandbox:
                with self._new_image({}, time.time()) as image:
                    image.add(_SECTION, self._scratch, self._sandbox.progress())
                    image.finish()
            else:
                self._attributes["CkptStreamSizes"] = [_size(path) for path in self._paths[-2:]]
                self._store("")
        self._is_wanted, self._wanted_since, self._signalled_at = False, math.inf, math.inf

    def _rewind_streams(self) -> bool:
        """In place, takes back what the job printed after its checkpoint. False if it has none."""
        sizes = self._job.get("CkptStreamSizes")
        if not (images_of(self._job) and isinstance(sizes, list)):
            return False
        for path, size in zip(self._paths[-2:], sizes, strict=True):
            if isinstance(size, int) and _size(path) > size:
                with suppress(OSError):  # launching says what is wrong with it
                    os.truncate(path, size)
        return True

    def _attend(self) -> None:
        super()._attend()
        if not (self._is_wanted and self._tree and self._tree.reap() and self._tree.wait_status is None):
            return
        name, now = text_of(self._job, "CheckpointSig"), uptime()
        self._wanted_since = min(self._wanted_since, now)
        if self._signalled_at <= now:
            if now - self._signalled_at > ANSWER_SECONDS:
                self._give_up(f"it did not exit with its checkpoint_exit_code after {name}")
        elif self._suspended:
            self._give_up("it is suspended, so it cannot save its state")
        elif not self._signal(self._tree) and now - self._wanted_since > HANDLER_SECONDS:
            self._give_up(f"it does not catch {name}, which would kill it")

    def _give_up(self, reason: str) -> None:
        self._is_wanted, self._wanted_since, self._signalled_at = False, math.inf, math.inf
        self._failed(reason)

    def _signal(self, tree: Tree) -> bool:
        """Only the leader gets it, as its children may have no handler."""
        number = signal_number(text_of(self._job, "CheckpointSig"))
        if (program := tree.program()) is None or not _is_ready_for(program, number):
            return False
        self._signalled_at = uptime()
        processes.send([program], number)
        return True

    def _ask_to_leave(self, tree: Tree, signal: int, checkpoint: bool) -> None:
        self._may_save, self._is_wanted = checkpoint, False
        if tree.wait_status is not None:  # it is between two starts
            return
        is_saving = self._signalled_at < math.inf
        if checkpoint and "CheckpointSig" in self._job and (is_saving or self._signal(tree)):
            tree.resume()
        else:
            super()._ask_to_leave(tree, signal, checkpoint)

    def _has_ended(self, tree: Tree) -> bool:
        return tree.wait_status is not None and not self._has_saved(tree)

    def _has_saved(self, tree: Tree) -> bool:
        code = self._job.get("SuccessCheckpointExitCode")
        return tree.wait_status is not None and os.waitstatus_to_exitcode(tree.wait_status) == code


def _is_ready_for(pid: int, number: int) -> bool:
    """It catches the signal, or blocks it in order to wait for it."""
    return processes.has_signal(pid, number, among=(b"SigCgt", b"SigBlk"))


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0
