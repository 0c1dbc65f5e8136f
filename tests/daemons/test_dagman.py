"""The rules of a workflow, and its journal, with a simulated queue."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roostd.dagman import journal, macros
from roostd.dagman.core import Core, Defer, Finish, KillScript, RemoveJobs, RunScript, Submit
from roostd.dagman.launch import Limits
from roostd.dagman.progress import State
from roostd.errors import SourceError
from tests.support.workflows import chain, jobs, workflow_of


class Run:
    """Does at once what the runner's shell would. Jobs and scripts end when a test says so."""

    def __init__(self, text, sizes=(), **limits):
        self.workflow, self.limits, self.sizes = workflow_of(text), Limits(**limits), dict(sizes)
        self.journal = journal.opening(
            "host#1.0#0", 1, [node.name for node in self.workflow.nodes if node.done]
        )
        self.queue, self.history = {}, {}  # by cluster: its node's name and its jobs; its endings
        self.submitted, self.refusals, self.finish = [], {}, None
        self.restart()
        self.settle()

    def restart(self):
        record = journal.Record("journal")
        record.take(self.journal.encode())
        progress = {self.workflow.places[name]: each for name, each in record.nodes.items()}
        self.core, self.scripts, self.deferred = Core(self.workflow, self.limits, progress), {}, []
        self.core.start()
        for node, each in progress.items():
            if each.state is State.QUEUED:
                name, left = self.queue.get(each.cluster, ("", ()))
                is_its = name == self.workflow.nodes[node].name
                self.core.rejoined(
                    node, len(left) if is_its else None, self.history[each.cluster] if is_its else ()
                )

    def record(self):
        for node in self.core.changed:
            self.journal += journal.entry(self.workflow.nodes[node].name, self.core.progress[node])
        self.core.changed.clear()

    def settle(self, crashes=lambda: False):
        try:
            while effects := self.core.effects():
                self._survive(crashes)
                self.record()
                for effect in effects:
                    self._do(effect, crashes)
            self._survive(crashes)
            self.record()
        except ChildProcessError:
            self.restart()
            self.settle(crashes)

    def _survive(self, crashes):
        if crashes():
            raise ChildProcessError

    def _do(self, effect, crashes):
        name = self.workflow.nodes[effect.node].name if hasattr(effect, "node") else ""
        match effect:
            case Submit(node) if name in self.refusals:
                self.core.refused(node, "no", is_queue_full=self.refusals.pop(name))
            case Submit(node):
                cluster, size = len(self.queue) + 2, self.sizes.get(name, 1)
                self.core.committing(node, cluster, size)
                self.record()
                self._survive(crashes)
                self.queue[cluster], self.history[cluster] = (name, list(range(size))), []
                self.submitted.append(name)
                self._survive(crashes)
                self.core.submitted(cluster)
            case RunScript(node, script):
                self.scripts[name] = " ".join(macros.script_words(self.core, node, script, 1))
            case Defer(node, seconds):
                self.deferred.append((node, seconds))
            case KillScript(node):
                self._end_script(name, -9)
            case RemoveJobs(cluster):
                while self.queue[cluster][1]:
                    self._end_job(cluster, None)
            case Finish():
                self.finish = effect

    def _end_job(self, cluster, code):
        self.history[cluster].append((proc := self.queue[cluster][1].pop(0), code))
        self.core.job_ended(cluster, proc, code)

    def _end_script(self, name, code):
        del self.scripts[name]
        self.core.script_ended(self.workflow.places[name], code)

    @property
    def queued(self):
        return {name: cluster for cluster, (name, left) in self.queue.items() if left}

    def end(self, name, code=0, crashes=lambda: False):
        """Its script, or else the next of its jobs."""
        self._end_script(name, code) if name in self.scripts else self._end_job(self.queued[name], code)
        self.settle(crashes)

    def named(self, state):
        return "".join(
            n.name for n, p in zip(self.workflow.nodes, self.core.progress, strict=True) if p.state is state
        )


def test_after_a_failure_all_that_can_still_run_does():
    run = Run(chain("ABC") + chain("XY") + "PARENT Y CHILD C")
    run.end("A", 1)
    assert (run.named(State.FUTILE), run.finish) == ("BC", None)
    run.end("X")
    run.end("Y")
    assert (run.submitted, run.finish) == (["A", "X", "Y"], (1, False))


def test_the_children_of_a_node_that_is_done_do_not_wait_for_its_parents():
    assert list(Run(chain("ABC") + "DONE B").queued) == ["A", "C"]


@pytest.mark.parametrize(
    ("codes", "state"), [([1, 1, 0], State.DONE), ([1, -9, 1], State.FAILED), ([1, 7], State.FAILED)]
)
def test_a_retry_runs_the_whole_node_again(codes, state):
    run = Run(jobs("A") + "RETRY A 2 UNLESS-EXIT 7\nSCRIPT PRE A pre $retry of $MAX_RETRIES")
    for attempt, code in enumerate(codes):
        assert run.scripts == {"A": f"pre {attempt} of 2"}
        run.end("A")
        run.end("A", code)
    assert run.named(state) == "A" and run.finish


def test_one_failed_job_ends_its_cluster_and_the_post_script_decides():
    run = Run(jobs("A") + "SCRIPT POST A post $JOBID $RETURN $EXIT_CODE_COUNTS $JOB_ABORT_COUNT", {"A": 4})
    run.end("A")
    run.end("A", 5)
    assert run.scripts == {"A": "post 2.3 5 0:1,5:1 2"}
    run.end("A")
    assert run.finish == (0, True)


@pytest.mark.parametrize(("code", "finish"), [(7, (0, True)), (1, (1, False))])
def test_a_pre_script_that_skips_or_fails_leaves_out_the_job_and_the_post_script(code, finish):
    run = Run(jobs("A") + "SCRIPT PRE A pre\nSCRIPT POST A post\nPRE_SKIP A 7")
    run.end("A", code)
    assert (run.submitted, run.scripts, run.finish) == ([], {}, finish)


def test_a_deferred_script_gives_up_its_place_and_runs_again():
    run = Run(jobs("A B") + "SCRIPT DEFER 3 60 PRE ALL_NODES pre", pre=1)
    run.end("A", 3)
    assert (list(run.scripts), run.deferred) == (["B"], [(0, 60)])
    run.core.resume(0)
    run.end("B")
    assert list(run.scripts) == ["A"]


def test_limits_let_nodes_in_by_priority():
    run = Run(jobs("A B C D") + "PRIORITY C 5\nPRIORITY B 1\nCATEGORY C c\nCATEGORY B c\nMAXJOBS c 1", jobs=2)
    assert list(run.queued) == ["C", "A"]
    run.end("C")
    assert list(run.queued) == ["A", "B"]


def test_jobs_that_start_make_room_under_the_idle_limit():
    run = Run(jobs("A B C D"), idle=2)
    assert run.submitted == ["A", "B"]
    run.core.running = 1
    run.settle()
    assert run.submitted == ["A", "B", "C"]


def test_a_refused_job_is_not_retried_but_a_full_queue_is_waited_out():
    run = Run(jobs("S A B C") + "PARENT S CHILD A B C\nRETRY ALL_NODES 5")
    run.refusals = {"B": False, "C": True}
    run.end("S")
    assert (run.named(State.FAILED), run.named(State.READY)) == ("B", "C")
    run.end("A")
    assert list(run.queued) == ["C"]


@pytest.mark.parametrize(
    ("rule", "code", "finish"), [("3", 3, (3, False)), ("3 RETURN 9", 3, (9, False)), ("0", 0, (0, True))]
)
def test_an_abort_stops_the_rest_and_outranks_a_retry(rule, code, finish):
    run = Run(chain("AB") + jobs("C D") + f"SCRIPT PRE D pre\nRETRY ALL_NODES 2\nABORT-DAG-ON A {rule}")
    run.end("A", code)
    assert (run.submitted, run.named(State.STOPPED), run.finish) == (["A", "C"], "CD", finish)


@pytest.mark.parametrize(
    ("trouble", "told"), [(lambda run: run.end("A", 1), "2 1"), (lambda run: run.core.remove(), "4 0")]
)
@pytest.mark.parametrize("code", [0, 5])
def test_the_final_node_runs_after_any_trouble_and_has_the_last_word(trouble, told, code):
    run = Run(jobs("A") + "FINAL F x NOOP\nSCRIPT POST F post $DAG_STATUS $FAILED_COUNT")
    trouble(run)
    run.settle()
    assert run.scripts == {"F": f"post {told}"}
    run.end("F", code)
    assert run.finish == (bool(code), False)


def test_a_pre_script_can_abort_even_by_succeeding():
    run = Run(jobs("A") + "SCRIPT PRE A pre\nABORT-DAG-ON A 0 RETURN 7")
    run.end("A")
    assert (run.submitted, run.finish) == ([], (7, False))


def test_a_removal_ends_a_final_node_that_has_begun():
    run = Run(jobs("A") + "FINAL F x")
    run.end("A")
    run.core.remove()
    run.settle()
    assert (run.queued, run.finish) == ({}, (1, False))


def test_failed_nodes_can_be_retried_while_others_run():
    run = Run(chain("AB") + jobs("X"))
    run.end("A", 1)
    run.core.retry_failed()
    run.settle()
    for name in "ABX":
        run.end(name)
    assert run.finish == (0, True)


def test_a_job_that_the_history_has_lost_is_not_run_again():
    run = Run(jobs("A"))
    run.queue.clear()
    run.restart()
    run.settle()
    assert (run.submitted, run.named(State.FAILED)) == (["A"], "A")


def test_a_long_chain_of_nodes_with_no_jobs_needs_no_recursion():
    assert Run(chain(f"n{number}" for number in range(5000)).replace(".sub", " NOOP")).finish == (0, True)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=True))
def test_a_runner_may_die_at_any_step_and_no_node_runs_twice_early_or_never(chance):
    names = list("ABCDEFGH")
    pairs = [(a, b) for at, a in enumerate(names) for b in names[at + 1 :] if chance.random() < 0.25]
    failures = {name: chance.choice((0, 0, 0, 1, 2)) for name in names}  # before it would succeed
    scripts = (
        f"SCRIPT {when} {name} x\n" for name in names for when in ("PRE", "POST") if chance.random() < 0.3
    )
    links = "".join(f"PARENT {a} CHILD {b}\n" for a, b in pairs)
    text = f"{jobs(names)}{links}{''.join(scripts)}RETRY ALL_NODES 1\nCATEGORY ALL_NODES c\nMAXJOBS c 3"
    run = Run(text, {name: chance.randint(1, 3) for name in names})
    while not run.finish:
        assert len(run.queued) <= 3
        assert all(a in run.named(State.DONE) for a, b in pairs if b in run.queued or b in run.scripts)
        name = chance.choice([*run.queued, *run.scripts])
        progress = run.core.progress[run.workflow.places[name]]
        fails = progress.state is not State.PRE and run.submitted.count(name) <= failures[name]
        run.end(name, int(fails), lambda: chance.random() < 0.2)
    expected = {}
    for name in names:
        if all(a in expected and failures[a] < 2 for a, b in pairs if b == name):
            expected[name] = min(failures[name] + 1, 2)
    assert Counter(run.submitted) == expected
    assert run.finish.code == (2 in failures.values())


def test_a_journals_torn_line_does_not_count_and_a_newer_format_is_refused():
    text = Run(jobs("A")).journal.encode()
    record = journal.Record("journal")
    record.take(text[:-3])
    assert not record.nodes["A"].is_stored and text[record.length :].count(b"\n") == 1
    record.take(text[-3:])
    assert record.nodes["A"].is_stored
    with pytest.raises(SourceError, match=r"journal:\d+: this line is damaged"):
        record.take(b'["A","Failed",0,7,0,0,0,false,0,null]\n')
    with pytest.raises(SourceError, match="format 2, and this Roost reads up to 1"):
        journal.Record("journal").take(b'{"version": 2}\n')
