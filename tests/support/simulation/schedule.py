"""One seeded schedule of work and faults, with the four promises as its invariants."""

from collections import defaultdict

from roostd.lang.classad import Expr
from roostd.lang.eventlog import Event
from roostd.schedd.history import History
from roostd.schedd.jobs import COMPLETED, run_and_node
from tests.support.events import codes_by_job
from tests.support.simulation.faults import Faults
from tests.support.simulation.manager import Negotiator
from tests.support.simulation.schedd import Schedd
from tests.support.simulation.startd import Startd
from tests.support.simulation.world import World, queued

KEPT, ONCE, CLAIMED, HEALS = (
    "an answered submit is never lost",
    "a job completes exactly once",
    "no job process outlives its claim",
    "the pool heals with no admin",
)
STORM_SECONDS, HEALING_SECONDS = 100, 1500
THAW_SECONDS = 0.1  # for a starter that wakes to find its lease over


class Breach(Exception):
    def __init__(self, promise, how):
        super().__init__(f"{promise}: {how}")


class Schedule:
    def __init__(self, seed, folder, say=None):
        self.world = World(seed, folder, say)
        self.faults = Faults(self.world)
        self.world.check, self.world.engine.on_send = self._check_running, self.faults.ambush

    def run(self):
        """Raises `Breach`."""
        world, dice = self.world, self.world.random
        fault_rate = dice.choice([0.05, 0.15, 0.4])
        for _ in range(2 * STORM_SECONDS):
            if dice.random() < 0.06:
                world.submit()
            if dice.random() < 0.08:
                world.meddle()
            if dice.random() < fault_rate / 2:
                world.engine.after(dice.random() * 0.3, self.faults.strike)
            self._pass(0.5)
        self.faults.are_over = True
        while world.engine.time < self.faults.over_at + 6:
            self._pass(0.5)
        self._pass(6)
        for queue in world.disks:
            for startd in world.daemons(Startd):
                world.submit(queue, Requirements=Expr(f'TARGET.Machine == "{startd.host.name}"'))
        deadline = world.engine.time + HEALING_SECONDS
        while trouble := next(self._troubles(), None):
            if world.engine.time > deadline:
                raise Breach(HEALS, trouble)
            world.let_go()
            self._pass(1)
        for name, disk in world.disks.items():
            self._check_history(name, disk)

    def _pass(self, seconds):
        self.world.engine.run(seconds)
        self._check_running()

    # At every moment

    def _check_running(self):
        world, first_of = self.world, {}
        for program in world.running:
            if world.engine.time <= self.faults.frozen_until.get(program.host, -1) + THAW_SECONDS:
                continue
            schedd = world.schedd(program.schedd)
            if schedd and not _stands(program, schedd.queue):
                raise Breach(CLAIMED, f"{program} is alive, and its schedd has given it up")
            first = first_of.setdefault((program.schedd, program.job), program)
            is_its_fellow = run_and_node(first.part)[0] == run_and_node(program.part)[0]
            if first is not program and (first.part == program.part or not is_its_fellow):
                raise Breach(ONCE, f"{program} runs at the same time as {first}")
        for startd in world.daemons(Startd):
            seated = [slot for slot in startd.core.slots.values() if not slot.displaces]
            assert sum(slot.request.cpus for slot in seated) <= startd.core.terms.cpus, "cores are overbooked"

    # At the end

    def _troubles(self):
        world = self.world
        for schedd in world.daemons(Schedd):
            if jobs := queued(schedd):
                yield f"{schedd} still has {[(str(job), job.status, job.own) for job in jobs[:3]]}"
            if schedd.core.claims or schedd.queue.journal.finished:
                yield f"{schedd} keeps the claims {list(schedd.core.claims)}, or has not committed"
        for startd in world.daemons(Startd):
            if startd.core.slots or startd.core.results:
                yield f"{startd} keeps {[*startd.core.slots, *startd.core.results]}"
        if world.running:
            yield f"{next(iter(world.running))} is still alive"
        (negotiator,) = world.daemons(Negotiator)
        picture = negotiator.core.picture
        machines = {startd.host.name for startd in world.daemons(Startd)}
        # A silent machine's claims count until the collector forgets it.
        in_use = not world.powered_off and any(picture.tally.cores.values())
        if picture.groups or in_use or picture.free.keys() != machines:
            yield f"the negotiator sees {list(picture.groups)} idle, and {list(picture.free)} free"

    def _check_history(self, name, disk):
        history, logged = History(disk.store), codes_by_job(disk.log.read_text())
        by_tag = defaultdict(list)
        for key in disk.store.database.execute("SELECT cluster, proc FROM history ORDER BY 1, 2").fetchall():
            job = history.find(*key)
            by_tag[job.ad()["Tag"]].append(key)
            self._check_ending(name, job, logged.pop(key, []), disk.results.get(str(job)))
        for queue, tag, jobs, cluster in self.world.submits:
            if queue == name and (cluster or by_tag[tag]):
                whole = [(cluster or by_tag[tag][0][0], proc) for proc in range(jobs)]
                if by_tag[tag] != whole:
                    raise Breach(KEPT, f"{name} took {whole}, and its history has {by_tag[tag]}")
        if logged:
            raise Breach(KEPT, f"{name} logged events of {list(logged)}, which its history lacks")

    def _check_ending(self, queue, job, codes, transferred):
        who, is_complete = f"{queue}'s {job}", job.status == COMPLETED
        endings = [code for code in codes if code in (Event.TERMINATE, Event.ABORT)]
        runs = [
            code == Event.EXECUTE for code in codes if code in (Event.EXECUTE, Event.EVICT, Event.TERMINATE)
        ]
        if codes != [Event.SUBMIT, *(code for _, code, _ in job.events)]:
            raise Breach(ONCE, f"the log of {who} has {codes}, and its history {job.events}")
        if endings != codes[-1:] or runs != [True, False] * (len(runs) // 2):
            raise Breach(ONCE, f"{who} has the events {codes}")
        if not is_complete and (queue, str(job)) not in self.world.removals:
            raise Breach(KEPT, f"{who} was removed, and nobody asked for that")
        if is_complete:
            last_run = f"{job}#{job.own['NumShadowStarts']}"
            own = [each for each in self.world.programs if (each.schedd, each.part) == (queue, last_run)]
            if len(own) != 1 or not own[0].ran_to_its_end:
                raise Breach(ONCE, f"{who} completed, and its last run, {last_run}, did not")
            if "MinHosts" not in job.ad() and job.own["RemoteUserCpu"] != own[0].number:
                raise Breach(ONCE, f"{who} has the figures of another run than {last_run}")
            if job.ad()["ShouldTransferFiles"] == "YES" and transferred is not own[0]:
                raise Breach(ONCE, f"{who} has the files of {transferred}, and {last_run} counted")


def _stands(program, queue):
    """Not asked of the core, whose own way of telling is under test."""
    job = queue.find(*map(int, program.job.split(".")))
    parts = job.run.parts() if job and job.run else ()
    return any((part["id"], part["machine"]) == (program.part, program.host.name) for part in parts)
