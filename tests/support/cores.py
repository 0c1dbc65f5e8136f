"""The daemons' pure cores, set up from real settings."""

import tempfile
from itertools import count
from pathlib import Path

from roostd.jobs import Account
from roostd.lang.config import Config
from roostd.negotiator.core import Matchmaker
from roostd.negotiator.ledger import Ledger
from roostd.negotiator.picture import Match
from roostd.negotiator.rules import read_rules
from roostd.schedd.admission import Site, Submission
from roostd.schedd.claims import Rules
from roostd.schedd.core import Scheduler
from roostd.schedd.queue import Journal, Queue
from roostd.schedd.store import Store
from roostd.settings import Settings, defaults
from roostd.startd.core import Machine
from roostd.startd.terms import read_terms

SITE = Site("queue", "lab", default_memory=128, default_disk=1024)
READINGS = {"LoadAvg": 0.0, "MemoryAvailable": 8000, "TotalDisk": 1 << 20, "KeyboardIdle": 5000}


def settings_from(text, daemon=""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "roost.conf")
        path.write_text(text)
        return Settings(Config.load(path, defaults=defaults()), daemon)


def settings_of(**settings):
    return settings_from("".join(f"{setting} = {value}\n" for setting, value in settings.items()))


def matchmaker(**settings):
    return Matchmaker("life", Ledger(read_rules(settings_of(**settings))))


def result_of(work):
    """Of a generator that a shell would run in slices."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        return end.value


def negotiate(maker, now):
    """Both passes, whole. Returns the orders for machines, and the debts."""
    orders, rebalancing = list(maker.cycle(now)), maker.rebalance(now)
    try:
        while True:
            orders.append(next(rebalancing))
    except StopIteration as end:
        return list(filter(None, orders)), end.value


def obey(machine, order, now):
    if isinstance(order, Match):
        machine.match(
            order.id,
            order.group,
            order.job,
            now,
            order.displaces,
            bool(order.reason),
            order.reason,
            order.seat,
        )
    else:
        machine.unmatch(order.id, now)


def obey_schedd(machine, op, arguments, now):
    if op == "activate":
        machine.activate(SITE.name, *map(arguments.get, ("claim", "run", "job")), {}, now)
    elif op == "settled":
        machine.settled(SITE.name, **arguments)
    elif op == "finish_run":
        machine.finish_run(**arguments)
    else:
        getattr(machine, op)(**arguments, now=now)


def terms(name="desk", **settings):
    settings = {"NUM_CPUS": 2, "MEMORY": 1000, "FILESYSTEM_DOMAIN": "lab", **settings}
    return read_terms(name, settings_of(**settings), {}, [])


def machine(name="desk", now=0, **settings):
    return Machine(terms(name, **settings), READINGS, now)


class Schedd:
    """A core and its store, with no event loop."""

    def __init__(self, path, lease=300):
        self.store = Store(path)
        self._rules = Rules(lease, claim_worklife=1200, max_running=1000)
        self._lives = count()
        self.restart(0)

    def restart(self, now):
        """Whatever was not committed is lost."""
        self.queue = Queue(life=str(next(self._lives)))
        self.store.recover()
        self.store.write_logs()
        self.store.load(self.queue, 3600, now)
        self.core = Scheduler(self.queue, self._rules, now)

    def submit(self, shared, jobs, owner="ana", now=0):
        submission = Submission(self.store.last_cluster() + 1, shared, Account(owner, 1000), SITE, now)
        self.store.stage(submission.cluster, submission.take([dict(job) for job in jobs]), commit=True)
        self.store.write_logs()
        self.queue.add(submission.cluster, now)
        return submission.cluster

    def hear(self, machine, op, arguments, now):
        sender = {"machine": machine} if op == "ended" else {}
        getattr(self.core, op)(**arguments, **sender, now=now)

    def commit(self, now):
        """Returns the orders for machines."""
        journal, self.queue.journal = self.queue.journal, Journal()
        self.store.commit(journal, now)
        self.store.write_logs()
        return journal.orders
