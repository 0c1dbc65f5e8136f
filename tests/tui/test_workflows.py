"""The Workflows view, and the layout of its graph."""

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.tui.screens.workflows.layout import Layout
from roostd.dagman.progress import Progress, State
from tests.support.console import open_console
from tests.support.workflows import StillWorkflow, chain, jobs, workflow_of


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=True))
def test_a_line_joins_two_nodes_only_if_one_follows_the_other_and_what_is_left_out_is_marked(chance):
    names = [f"n{number}" for number in range(chance.randint(1, 30))]
    lines = []
    for _ in range(chance.randint(0, 40) * (len(names) > 1)):
        cut = chance.randint(1, len(names) - 1)
        parents, children = (
            set(chance.choices(side, k=chance.randint(1, 2))) for side in (names[:cut], names[cut:])
        )
        lines.append(f"PARENT {' '.join(sorted(parents))} CHILD {' '.join(sorted(children))}\n")
    workflow = workflow_of(jobs(names) + "".join(lines))
    layout = Layout(workflow)
    for node in range(layout.nodes):
        reached, pending = set(), [node]
        for item in pending:
            for right in (right for stretch in layout.outputs.get(item, ()) for right in stretch.rights):
                assert layout.column[right] == layout.column[item] + 1
                reached.add(right) if right < layout.nodes else pending.append(right)
        children = set(workflow.children(node))
        assert reached <= children
        assert node in layout.unseen_children or children - reached <= layout.unseen_parents
    for column, items in enumerate(layout.columns):
        assert [layout.item_at(column, layout.row[item]) for item in items] == items
        assert all(
            above.bottom < below.top
            for track in layout.tracks.get(column, ())
            for above, below in pairwise(track)
        )


@pytest.mark.slow
async def test_a_failed_node_leads_to_its_output_and_is_retried_while_the_rest_runs(lab, pool):
    lab.write(
        "step.sh",
        f"#!/bin/sh\necho '[b]no genome' >&2\ntest $1 != slow || {lab.until()}\ntest $1 != align -o -e fixed",
    )
    lab.write("node.sub", "executable = step.sh\narguments = $(JOB)\nerror = $(JOB).err\nqueue")
    lab.write("x.dag", chain(["fetch", "align", "plot"]) + jobs("slow") + "PARENT fetch CHILD slow")
    async with open_console(pool, (80, 24), folder=lab.folder) as console:
        await console.type("W")
        await console.shows("No workflow has run yet")
        await console.type("agone.dag\n")
        await console.shows("gone.dag: no such file")
        await console.press("escape")
        await console.type("ax.dag\n")
        await console.shows("✓ fetch ─┬── ✗ align ── − plot", "╰── ● slow")  # noqa: RUF001
        await console.type("\n")
        await console.selects("✗ align")
        await console.shows("exited with code 1", "Stderr  [b]no genome")
        await console.type("l")
        await console.shows("· stderr", "│ [b]no genome")
        lab.write("fixed", "")
        await console.type("\x1br")
        await console.shows("Workflow 1 · x.dag · Running", "✓ align ── ✓ plot")
        await console.type("x")
        await console.shows("Remove workflow 1?")
        await console.type("\n")
        await console.shows("‖ slow")
        lab.tell()
        await console.type("r")
        await console.shows("x.dag · Done", "✓ slow")
        lab.write("y.dag", "JOB only none NOOP")
        await console.type("\x1bay.dag\n")
        await console.shows("Graph of y.dag", "✓ only")
        await console.type("G")
        await console.shows("Graph of x.dag", "✓ slow")


@pytest.mark.slow
async def test_where_lines_would_crowd_only_the_selected_nodes_are_drawn():
    text = jobs(f"{side}{number}" for side in "ab" for number in range(9))
    text += "".join(f"PARENT a{number} a{(number + 1) % 9} CHILD b{number}\n" for number in range(9))
    async with open_console(StillWorkflow(text, {}), (80, 24)) as console:
        await console.type("W")
        await console.shows("· a3 ┄  ┄ · b3")
        await console.type("\n/a3\n")
        await console.shows("· a1 ┄  ┄ · b1", "· a2 ┄╭── · b2", "▌· a3 ─┴── · b3", "· a4 ┄  ┄ · b4")


@pytest.mark.slow
async def test_keys_find_their_way_through_a_wide_and_deep_graph():
    wide, deep = ([f"{word}{number}" for number in range(3000)] for word in ("wide", "deep"))
    text = jobs(["split", *wide]) + chain(deep)
    text += "".join(f"PARENT split CHILD {name}\nPARENT {name} CHILD deep0\n" for name in wide)
    failed = Progress(State.FAILED, detail="it broke")
    pool = StillWorkflow(text, {"split": Progress(State.DONE), "wide7": failed, "wide2900": failed})
    async with open_console(pool, (80, 24)) as console:
        await console.type("W")
        await console.shows("3,000 futile")
        await console.type("\n")
        await console.selects("✗ wide7")
        await console.type("n")
        await console.shows(re.compile("├──▌✗ wide2900 ─┤"))
        await console.press("right", "right")
        await console.selects("deep1 ")
        await console.type("/deep2500\n")
        await console.selects("deep2500")
        await console.type("g")
        await console.selects("✓ split")
        await console.click("wide3 ")
        await console.shows("╭─ wide3 ─")


@pytest.mark.slow
async def test_long_names_take_the_room_that_there_is_and_the_help_is_the_graphs_own():
    names = [f"align_the_reads_of_sample_number_{number}" for number in range(2)]
    async with open_console(StillWorkflow(chain(names), {}), (100, 60)) as console:
        await console.type("W")
        await console.shows(f"· {names[0]} ── · {names[1]}")
        await console.type("\n")
        await console.selects(names[0])
        await console.type("?")
        await console.shows("To a parent", "To a child")
