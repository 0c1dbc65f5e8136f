"""The course of one run of a job."""

from __future__ import annotations

import errno
import os
import resource
import signal as signals
import time
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from roostd.ads import flag_of, integer_of, text_of
from roostd.errors import RoostError
from roostd.jobs import SCHEDULER, HoldCode
from roostd.lang.classad import Ad
from roostd.shell import processes
from roostd.shell.clock import Deadline, uptime
from roostd.shell.files import read_chunk, remove_tree
from roostd.startd.errands import Errands
from roostd.startd.starter.channel import Channel
from roostd.startd.starter.disk_watch import DiskWatch
from roostd.startd.starter.full_disk import DiskFull, blame_a_full_disk
from roostd.startd.starter.launch import Share, Trouble, Unfit, environment, in_place, launch
from roostd.startd.starter.sandbox import Sandbox, disk_usage_kb, missing_outputs
from roostd.startd.starter.scratch import Scratches
from roostd.startd.starter.tree import Tree
from roostd.startd.sweep import write_roll
from roostd.wire.framing import Message
from roostd.wire.runs import LEASE_ENDED, Result, Tool, Usage, evicted, exited, held, refused

if TYPE_CHECKING:
    from roostd.startd.starter.wrapper import Wrapper

# A job that ends before the first sample costs one message: its result says when it began.
FIRST_SAMPLE, LONGEST_SAMPLE = 0.02, 1.0
REPORT_SECONDS = 2.0
DISK_SECONDS = 30.0


class Stopped(Exception):
    """The run is to end now, with nothing saved."""


class Run:
    """Of a job that makes no checkpoints. The others' runs extend it."""

    def __init__(
        self,
        channel: Channel,
        scratches: Scratches,
        job: Ad,
        slot: Share,
        sandbox: bool,
        lease: tuple[int, float],
        path: str,
        tool: Tool | None = None,
    ) -> None:
        self._channel, self._scratches, self._folder = channel, scratches, scratches.folder
        self._job, self._share, self._path = job, slot, path
        self._scratch = os.path.join(self._folder, f"{job['ClusterId']}.{job['ProcId']}")
        errands, transfer = Errands(self._wait_a_while), partial(self._call, "transfer")
        self._sandbox = Sandbox(job, self._scratch, transfer, errands) if sandbox else None
        self._wrapper: Wrapper | None = None
        if tool:  # imported late, since most starters never need it
            from roostd.startd.starter.wrapper import Setting, wrapper_for

            self._wrapper = wrapper_for(Setting(job, slot, tool, self._scratch, sandbox, errands))
        self._paths = in_place(job)
        self._variables: dict[str, str] = {}
        self._tree: Tree | None = None
        self._started = 0.0
        self._attributes: Ad = {}
        self._answers: dict[int, Message] = {}
        channel.lease = Deadline(*lease)
        self._sample_gap, self._sample_at = FIRST_SAMPLE, float("inf")
        self._reported_at = self._disk_measured_at = float("-inf")
        self._disk_watch = DiskWatch(self._scratch, slot["disk"], slot["reserved_disk"])
        self._suspended = self._vacating = False
        self._lingers = False  # after kill_sig, those that the leader started may still be saving their work

    def to_its_end(self) -> Result:
        try:
            try:
                self._scratches.make(self._scratch)
                return self._run()
            except (Trouble, OSError) as error:
                if (error.subcode if isinstance(error, Trouble) else error.errno) == errno.ENOSPC:
                    blame_a_full_disk(self._folder)
                raise
            finally:
                self._clear_away()
        except Stopped as why:
            return evicted(str(why), self._usage())
        except DiskFull as full:
            return full.result(self._job, self._usage())
        except Trouble as trouble:
            return held(str(trouble), trouble.code, trouble.subcode, self._usage())
        except Unfit as fault:
            return refused(str(fault), fault.which, self._usage())
        except (OSError, RoostError, ValueError) as error:  # ValueError: a NUL in an argument or variable
            return held(f"Cannot start the job: {error}", HoldCode.CANNOT_START, 0, self._usage())

    def _run(self) -> Result:
        self._receive()
        # Such as a workflow's runner, which goes on from where it was, and whose output is its log.
        goes_on = self._job.get("JobUniverse") == SCHEDULER and integer_of(self._job, "NumShadowStarts") > 1
        tree = self._begin(self._new_tree(self._launch(append=bool(self._sandbox) or goes_on)))
        self._watch(tree)
        return self._leave() if self._vacating else self._finish(tree)

    def _receive(self) -> None:
        self._mind_lease()  # the order to run may have been held up for so long
        if self._sandbox:
            self._sandbox.receive()
            self._paths = self._sandbox.paths
        self._variables = environment(self._job, self._share, self._paths.folder, self._scratch, self._path)

    def _launch(self, append: bool) -> int:
        if self._wrapper:
            return self._wrapper.launch(self._paths, self._variables, append)
        return launch(self._job, self._paths, self._variables, self._scratch, append)

    def _new_tree(self, leader: int) -> Tree:
        return self._wrapper.tree(leader) if self._wrapper else Tree(leader)

    def _begin(self, tree: Tree) -> Tree:
        self._tree, self._started = tree, self._started or time.time()
        self._sample_at = uptime() + FIRST_SAMPLE
        if self._suspended:
            tree.suspend()
        return tree

    def _watch(self, tree: Tree) -> None:
        """Until the job has ended, and nothing of it is left."""
        while tree.reap() and (tree.wait_status is None or self._lingers):
            self._attend()
        tree.end()
        self._sample_at = float("inf")

    def _attend(self) -> None:
        self._turn()
        if self._sandbox:
            self._sandbox.stream()

    def _leave(self) -> Result:
        if self._sandbox:
            self._sandbox.stream()
        return evicted("it was vacated", self._usage())

    def _clear_away(self) -> None:
        if self._tree:
            self._tree.end()
        if self._wrapper:
            self._wrapper.clear_away()
        if self._sandbox or self._wrapper:
            remove_tree(self._scratch)
        else:
            self._scratches.pass_on(self._scratch)

    def _finish(self, tree: Tree) -> Result:
        code = os.waitstatus_to_exitcode(tree.wait_status or 0)
        succeeded = code == integer_of(self._job, "JobSuccessExitCode")
        if self._sandbox and not succeeded:
            blame_a_full_disk(self._folder)
        ending: Ad = (
            {"ExitBySignal": True, "ExitSignal": -code}
            if code < 0
            else {"ExitBySignal": False, "ExitCode": code}
        )
        if self._wrapper and code:
            ending |= self._wrapper.judge(self._paths, code)
        self._attributes |= ending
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

    def _turn(self, *awaited: int, patience: float = LONGEST_SAMPLE) -> None:
        wait = max(min(self._sample_at - uptime(), self._channel.lease.left()), 0)
        for message in self._channel.receive(min(wait, patience), *awaited):
            self._take(message)
        self._mind_lease()
        if self._tree and (now := uptime()) >= self._sample_at:
            self._sample(self._tree, now)

    def _mind_lease(self) -> None:
        if self._channel.lease.left() <= 0:
            raise Stopped(LEASE_ENDED)

    def _wait_a_while(self) -> bool:
        self._turn()
        return self._suspended

    def _call(self, op: str, /, **arguments: Any) -> Message:
        request = self._channel.ask(op, **arguments)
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
            case {"_op": "renew", "lease": lease}:
                self._channel.lease = Deadline(*lease)
            case {"_op": "suspend" | "resume" as order}:
                self._suspended = order == "suspend"
                if tree:
                    tree.suspend() if self._suspended else tree.resume()
            case {"_op": "vacate", "signal": name, "checkpoint": checkpoint} if tree:
                if tree.wait_status is None:  # else the only child may be an errand
                    tree.reap()
                if not self._has_ended(tree):  # else it did so of its own accord, and its results are good
                    self._vacating = True
                    self._ask_to_leave(tree, signal_number(name), checkpoint)
            case {"_op": "vacate" | "kill"}:
                raise Stopped("it was killed")
            case {"_op": "whereabouts", "_id": request}:
                self._channel.send({"_re": request, "cwd": self._paths.folder, "env": self._variables})
            case {"_op": "peek", "_id": request, "attribute": attribute, "offset": offset, "limit": limit}:
                paths = self._sandbox.paths if self._sandbox else self._paths
                try:
                    chunk = read_chunk(paths.stdout if attribute == "Out" else paths.stderr, offset, limit)
                except RoostError as error:
                    chunk = {"_error": str(error)}
                self._channel.send({"_re": request, **chunk})

    def _ask_to_leave(self, tree: Tree, signal: int, checkpoint: bool) -> None:
        self._lingers = tree.may_linger
        tree.ask_to_leave(signal)

    def _has_ended(self, tree: Tree) -> bool:
        return tree.wait_status is not None

    # Measuring

    def _sample(self, tree: Tree, now: float) -> None:
        members, peak = tree.members, tree.peak_kb
        tree.sample()
        if self._wrapper:
            self._wrapper.tidy()
        self._sample_gap = min(self._sample_gap * 1.5, LONGEST_SAMPLE)
        self._sample_at = now + self._sample_gap
        if tree.members != members:
            enrol(self._folder, tree.members)
        if now - self._disk_measured_at > DISK_SECONDS:
            self._disk_measured_at = now
            self._attributes["DiskUsage"] = disk_usage_kb(self._scratch)
        if flood := self._disk_watch.look((pid for pid, _ in tree.members), now):
            tree.end()
            self._attributes["DiskUsage"] = disk_usage_kb(self._scratch)
            raise flood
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
        self._channel.send({"_op": "usage", "usage": self._usage(), "transferring": transferring})


def signal_number(name: str) -> int:
    with suppress(KeyError, ValueError):
        return signals.Signals(int(name)) if name.isdecimal() else signals.Signals[name.upper()]
    return signals.SIGTERM


def enrol(folder: str, members: list[tuple[int, int]]) -> None:
    write_roll(folder, [_identity(), *members])


@cache
def _identity() -> tuple[int, int]:
    status = processes.status(os.getpid())
    return os.getpid(), status.born if status else 0
