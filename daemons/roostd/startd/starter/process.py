"""The starter's main loop, and the course of one run."""

from __future__ import annotations

import os
import resource
import signal as signals
import time
from collections import deque
from contextlib import suppress
from itertools import count
from typing import Any

from roostd.ads import flag_of, integer_of, text_of
from roostd.errors import RoostError
from roostd.jobs import Account, HoldCode
from roostd.lang.classad import Ad
from roostd.shell import processes
from roostd.shell.accounts import become, entry_of
from roostd.shell.files import read_chunk, remove_tree
from roostd.startd.starter.channel import Channel, Hangup
from roostd.startd.starter.launch import Share, Trouble, environment, in_place, launch
from roostd.startd.starter.sandbox import Sandbox, disk_usage_kb, missing_outputs
from roostd.startd.starter.tree import Tree
from roostd.startd.sweep import ROLL, write_roll
from roostd.wire.framing import Message
from roostd.wire.runs import Result, Usage, evicted, exited, held, refused

# A job that ends before the first sample costs one message: its result says when it began.
FIRST_SAMPLE, LONGEST_SAMPLE = 0.02, 1.0
REPORT_SECONDS = 2.0
DISK_SECONDS = 30.0


class Stopped(Exception):
    """The run is to end now, with nothing saved."""


class Starter:
    def __init__(self, execute: str) -> None:
        self.folder = os.path.join(execute, str(os.getpid()))
        self.channel = Channel()
        self.inbox: deque[Message] = deque()
        self.request_ids = count(1)
        self.niceness = 0
        self._owner: Account | None = None
        status = processes.status(os.getpid())
        self.identity = (os.getpid(), status.born if status else 0)

    def serve(self) -> None:
        processes.adopt_orphans()
        os.mkdir(self.folder, 0o700)  # never one that is there, which may be some user's
        write_roll(self.folder, [self.identity])
        try:
            while True:
                self.inbox += self.channel.receive(None)
                while self.inbox:
                    self._obey(self.inbox.popleft())
        except Hangup:
            remove_tree(self.folder)

    def _obey(self, message: Message) -> None:
        """Between runs, any order but `run` is late for the last one."""
        if message.pop("_op", None) == "run":
            if (more := message.pop("nice") - self.niceness) > 0:
                os.nice(more)
                self.niceness += more
            try:
                if message.pop("as_owner"):
                    self._become(Account(message["job"]["Owner"], message["job"]["OwnerUid"]))
            except RoostError as error:
                result = refused(str(error))
            else:
                result = Run(self, **message).to_its_end()
            self.channel.send({"_op": "ended", "result": result})
        elif "_id" in message:
            self.channel.send({"_re": message["_id"], "_error": "The job is not running."})

    def _become(self, owner: Account) -> None:
        if owner != self._owner:
            entry = entry_of(owner)
            if self._owner:  # so we are root no longer
                raise RoostError(f"{owner.name}'s uid has changed")
            for path in (os.path.join(self.folder, ROLL), self.folder):  # the folder last, while it is ours
                os.chown(path, entry.pw_uid, entry.pw_gid)
            become(entry)
            self._owner = owner


class Run:
    def __init__(
        self, starter: Starter, job: Ad, slot: Share, sandbox: bool, lease: float, path: str
    ) -> None:
        self._starter, self._job, self._share, self._path = starter, job, slot, path
        self._scratch = os.path.join(starter.folder, f"{job['ClusterId']}.{job['ProcId']}")
        self._sandbox = Sandbox(job, self._scratch, self._call_schedd) if sandbox else None
        self._paths = in_place(job)
        self._variables: dict[str, str] = {}
        self._tree: Tree | None = None
        self._started = 0.0
        self._attributes: Ad = {}
        self._answers: dict[int, Message] = {}
        self._lease_ends = _uptime() + lease
        self._sample_gap, self._sample_at = FIRST_SAMPLE, float("inf")
        self._reported_at = self._disk_measured_at = float("-inf")
        self._suspended = self._vacating = False

    def to_its_end(self) -> Result:
        try:
            try:
                return self._run()
            finally:
                if self._tree:
                    self._tree.end()
                remove_tree(self._scratch)
        except Stopped as why:
            return evicted(str(why), self._usage())
        except Trouble as trouble:
            return held(str(trouble), trouble.code, trouble.subcode, self._usage())
        except (OSError, RoostError, ValueError) as error:  # ValueError: a NUL in an argument or variable
            return held(f"Cannot start the job: {error}", HoldCode.CANNOT_START, 0, self._usage())

    def _run(self) -> Result:
        sandbox = self._sandbox
        os.mkdir(self._scratch, 0o700)
        if sandbox:
            sandbox.receive()
            self._paths = sandbox.paths
        self._variables = environment(self._job, self._share, self._paths.folder, self._scratch, self._path)
        leader = launch(self._job, self._paths, self._variables, self._scratch, append=bool(sandbox))
        tree = self._tree = Tree(leader)
        self._started, self._sample_at = time.time(), _uptime() + FIRST_SAMPLE
        if self._suspended:
            tree.suspend()
        # After kill_sig, those that the leader started may still be saving their work.
        while tree.reap() and (tree.wait_status is None or self._vacating):
            self._turn()
            if sandbox:
                sandbox.stream()
        tree.end()
        self._sample_at = float("inf")
        return self._leave() if self._vacating else self._finish(tree)

    def _leave(self) -> Result:
        if self._sandbox:
            self._sandbox.stream()
            if text_of(self._job, "WhenToTransferOutput") == "ON_EXIT_OR_EVICT":
                self._sandbox.save_progress()
        return evicted("it was vacated", self._usage())

    def _finish(self, tree: Tree) -> Result:
        code = os.waitstatus_to_exitcode(tree.wait_status or 0)
        ending: Ad = (
            {"ExitBySignal": True, "ExitSignal": -code}
            if code < 0
            else {"ExitBySignal": False, "ExitCode": code}
        )
        self._attributes |= ending
        succeeded = code == integer_of(self._job, "JobSuccessExitCode")
        if self._sandbox:
            self._attributes["DiskUsage"] = disk_usage_kb(self._scratch)
            self._report(transferring=True)
            wanted = succeeded or text_of(self._job, "WhenToTransferOutput") != "ON_SUCCESS"
            missing = self._sandbox.send_results(with_files=wanted)
        else:
            missing = missing_outputs(self._job, self._paths.folder)
        if missing:
            self._attributes["MissingOutput"] = ",".join(missing)
            if succeeded and self._sandbox:  # of a job that failed, the failure is the news
                reason = f"The job did not make {', '.join(missing)}, which transfer_output_files names."
                raise Trouble(reason, HoldCode.OUTPUT_TRANSFER, 2)
        return exited(self._usage())

    # Waiting, for the job or for the schedd

    def _turn(self) -> None:
        starter = self._starter
        wait = max(min(self._sample_at, self._lease_ends) - _uptime(), 0)
        starter.inbox += starter.channel.receive(0 if starter.inbox else min(wait, LONGEST_SAMPLE))
        while starter.inbox:
            self._take(starter.inbox.popleft())
        now = _uptime()
        if now >= self._lease_ends:
            raise Stopped("the machine lost touch with the queue, and its lease ran out")
        if self._tree and now >= self._sample_at:
            self._sample(self._tree, now)

    def _call_schedd(self, step: str, **arguments: Any) -> Message:
        request = next(self._starter.request_ids)
        self._starter.channel.send({"_op": "transfer", "_id": request, "step": step, **arguments})
        while request not in self._answers:
            self._turn()
        answer = self._answers.pop(request)
        if "_error" in answer:
            raise RoostError(answer["_error"])
        return answer

    def _take(self, message: Message) -> None:
        tree = self._tree
        match message:
            case {"_re": request}:
                self._answers[request] = message
            case {"_op": "renew", "seconds": seconds}:
                self._lease_ends = _uptime() + seconds
            case {"_op": "suspend" | "resume" as order}:
                self._suspended = order == "suspend"
                if tree:
                    tree.suspend() if self._suspended else tree.resume()
            case {"_op": "vacate", "signal": name} if tree:
                tree.reap()
                if tree.wait_status is None:  # else it has ended of its own accord, and its results are good
                    self._vacating = True
                    tree.ask_to_leave(_signal_number(name))
            case {"_op": "vacate" | "kill"}:
                raise Stopped("it was killed")
            case {"_op": "whereabouts", "_id": request}:
                self._starter.channel.send(
                    {"_re": request, "cwd": self._paths.folder, "env": self._variables}
                )
            case {"_op": "peek", "_id": request, "attribute": attribute, "offset": offset, "limit": limit}:
                paths = self._sandbox.paths if self._sandbox else self._paths
                try:
                    chunk = read_chunk(paths.stdout if attribute == "Out" else paths.stderr, offset, limit)
                except RoostError as error:
                    chunk = {"_error": str(error)}
                self._starter.channel.send({"_re": request, **chunk})

    # Measuring

    def _sample(self, tree: Tree, now: float) -> None:
        members, peak = tree.members, tree.peak_kb
        tree.sample()
        self._sample_gap = min(self._sample_gap * 1.5, LONGEST_SAMPLE)
        self._sample_at = now + self._sample_gap
        if tree.members != members:
            write_roll(self._starter.folder, [self._starter.identity, *tree.members])
        if now - self._disk_measured_at > DISK_SECONDS:
            self._disk_measured_at = now
            self._attributes["DiskUsage"] = disk_usage_kb(self._scratch)
        asked = self._share["memory"]
        if 0 < asked * 1024 < tree.peak_kb and not flag_of(self._job, "RequestMemoryIsDefault"):
            tree.end()
            used = self._usage()["attributes"]["MemoryUsage"]
            raise Trouble(
                f"The job asked for {asked} MB of memory, and used {used} MB.", HoldCode.OUT_OF_MEMORY
            )
        if now - self._reported_at > REPORT_SECONDS or tree.peak_kb > peak * 1.1:
            self._reported_at = now
            self._report(transferring=False)

    def _usage(self) -> Usage:
        if self._tree:
            self._attributes |= self._tree.usage(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        if self._sandbox:
            self._attributes.update(self._sandbox.traffic)
        return {"started": self._started, "attributes": self._attributes}

    def _report(self, transferring: bool) -> None:
        self._starter.channel.send({"_op": "usage", "usage": self._usage(), "transferring": transferring})


def _uptime() -> float:
    """Counts while the machine sleeps, since the schedd's side of the lease does."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _signal_number(name: str) -> int:
    with suppress(KeyError, ValueError):
        return signals.Signals(int(name)) if name.isdecimal() else signals.Signals[name.upper()]
    return signals.SIGTERM


def main(name: str, execute: str) -> None:
    processes.close_inherited()
    Starter(execute).serve()
