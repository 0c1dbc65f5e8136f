"""`queue` statements, and how a sweep is split into what its jobs share and what they do not."""

import tracemalloc
from itertools import islice

import pytest

from roostd.errors import SourceError
from roostd.lang import submit


@pytest.mark.parametrize(
    ("statement", "names"),
    [
        ("queue 0", []),
        ("queue 2 # note", ["-", "-"]),
        ("queue\xa02", ["-", "-"]),
        ("queue a in (x y) # note", ["x-", "y-"]),
        ("Queue A IN(x)", ["x-"]),
        ("queue a in [1::2] p q r s", ["q-", "s-"]),
        ("queue a in [:-1] p q", ["p-"]),
        ("queue a,b from (x y z)", ["x-y z"]),
        ("queue a,b from (\nx,\n,y\n)", ["x-", "-y"]),
        ("queue a,b from (\n\x1fx, y\n)", ["-x, y"]),
        ("queue a,b from table (\nNew York , 8\n)", ["New York-8"]),
        ("queue from table (\nb,a\n1,2\n)", ["2-1"]),
        ("queue a,b from table (\na,b\n1,2\n)", ["1-2"]),
        ("queue a,b from table(csv) (\ncat,dog\np q,r\n)", ["cat-dog", "p q-r"]),
        ("queue a,b from table(standard) (p q,r)", ["p-q,r"]),
        ("queue a,b from (\n$(b)$(Process) x\n)", ["x0-x"]),
        ("queue a from seq 2 |", ["1-", "2-"]),
        ("queue a matching [ab].txt", ["a.txt-", "b.txt-"]),
        ("queue a matching [1:] files *.txt # note", ["b.txt-"]),
        ("queue a matching [^a].txt", ["b.txt-"]),
        ("queue a matching [[:lower:]].t\\xt", ["a.txt-", "b.txt-"]),
        ("queue a matching \\*.txt", []),
        ("queue a from ( x\n # note\n\n y\n ) # end\nqueue", ["x-", "y-", "-"]),
        ("queue a from (\nx \\\n)\ny\n)\nqueue", ["x )-", "y-", "-"]),
        ("queue a from (\n)\nqueue", ["-"]),
        ("queue a matching dirs */", ["logs/-"]),
        ("a = z\nqueue a in (x)\nqueue", ["x-", "z-"]),
        ("if true\nqueue a in (x)\nelse\nqueue a in (y)\nendif", ["x-"]),
    ],
)
def test_queue_makes_a_job_for_each_item(folder, statement, names):
    assert folder.values("JobBatchName", f"batch_name = $(a:)-$(b:)\n{statement}") == names


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_list_reads_the_same_however_it_was_saved(folder, encoding):
    folder.write({"list.csv": "é,1\r\n\r\n  y,2 \r\n\r\n".encode(encoding)})
    assert folder.values("Argv", "arguments = $(a) $(b)\nqueue a,b from list.csv") == [["é", "1"], ["y", "2"]]


@pytest.mark.parametrize("row", ["x, 1\n# note", "x, \\\n1"])
def test_lines_are_counted_in_an_inline_list_and_after_it(folder, row):
    warnings = folder.warnings(f"arguments = $(a) $(b)\nqueue a,b from (\n{row}\n\nshort\n)\nhold = true")
    assert sorted(warning.split(": ")[0] for warning in warnings) == ["job.sub:7", "job.sub:9"]


def test_a_tables_header_replaces_the_names_given_with_a_warning(folder):
    folder.write({"pets.csv": "cat,dog\n1,2\n"})
    [warning] = folder.warnings("arguments = $(dog)\nqueue a,b from table pets.csv")
    assert warning.startswith("pets.csv:1: `cat,dog` is taken as the header")


@pytest.mark.parametrize("header", ["name;size", '"name","size"', "sep=,", "1,2"])
def test_a_table_with_no_names_is_refused_at_its_first_row(folder, header):
    folder.write({"list.csv": f"\n{header}\nx,1\n"})
    with pytest.raises(SourceError, match=r"list\.csv:2: .* is not a header"):
        folder.parse("queue from table list.csv")


def test_a_file_with_a_byte_order_mark_is_read(folder):
    folder.write({"job.sub": "executable = run.sh\r\nqueue 3".encode("utf-8-sig")})
    assert submit.read(folder.path / "job.sub", cwd=folder.path).count == 3


def test_functions_and_names_can_depend_on_the_item(folder):
    text = "size_s = 1\nsize_l = 2\narguments = $(size_$Fn(f):0) $INT(Process,%02d) $(g:none)\n"
    rows = "queue f,g from (\ns.dat\nl.dat x\nm.dat\n)"
    assert folder.values("Argv", text + rows) == [["1", "00", "none"], ["2", "01", "x"], ["0", "02", "none"]]


def test_each_job_draws_its_own_random_number(folder):
    assert len(set(folder.values("Seed", "+Seed = $RANDOM_INTEGER(1, 1000000000000000)\nqueue 20"))) == 20


def test_only_what_varies_is_made_for_each_job(folder):
    expansion = folder.parse("arguments = $(Process)\nlog = $(Cluster).log\n+Step = $(Row)\nqueue 2").expand(
        7
    )
    assert list(expansion.jobs) == [{"Arguments": "0"}, {"Arguments": "1"}]
    assert (expansion.shared["ClusterId"], expansion.shared["UserLog"]) == (7, f"{folder.path}/7.log")


def test_statements_share_only_what_they_all_have(folder):
    expansion = folder.parse("+A = 1\n+B = 1\nqueue\n+B = 1.0\n+C = 3\nqueue").expand(1)
    assert repr(list(expansion.jobs)) == repr([{"B": 1}, {"B": 1.0, "C": 3}])
    assert expansion.shared["A"] == 1


def test_a_custom_attribute_wins_whichever_of_the_two_varies(folder):
    assert folder.values("JobPrio", "+JobPrio = $(Process)\npriority = 9\nqueue 2") == [0, 1]
    assert folder.values("JobPrio", "+JobPrio = 9\npriority = $(Process)\nqueue 2") == [9, 9]


def test_a_description_can_be_expanded_again_without_repeating_its_warnings(folder):
    description = folder.parse("arguments = $(Cluster)\noutput = o\nqueue 2")
    first, second = description.expand(1), description.expand(2)
    assert list(first.jobs) == list(second.jobs)
    assert (first.shared["Arguments"], second.shared["Arguments"], len(description.warnings)) == ("1", "2", 1)


def test_a_fault_in_a_later_job_names_that_job(folder):
    jobs = folder.parse("input = $(name).txt\nqueue name in a b c").expand(1).jobs
    assert len(list(islice(jobs, 2))) == 2
    with pytest.raises(SourceError, match=r"job\.sub:2: job 2: input = c\.txt"):
        next(jobs)


def test_a_million_jobs_are_within_the_limit(folder):
    assert sum(1 for _ in folder.parse("queue 1000000").expand(1).jobs) == 1_000_000


def test_a_numbered_sweep_remembers_nothing_for_each_job(folder):
    jobs = folder.parse("output = o.$(Process)\nerror = e.$(Process)\nqueue 5000").expand(1).jobs
    tracemalloc.start()
    try:
        assert sum(1 for _ in jobs) == 5000
        assert tracemalloc.get_traced_memory()[1] < 5000 * 10
    finally:
        tracemalloc.stop()


def test_line_of_follows_spellings_includes_and_queue_names(folder):
    folder.write({"more": "\n\nRequestMemory = 1GB"})
    description = folder.parse("include : more\n+Lab = 1\nqueue arguments in a")
    places = [description.line_of(name) for name in ("request_memory", "+lab", "arguments", "rank")]
    assert places == [("more", 3), ("job.sub", 3), ("job.sub", 4), None]
    assert str(description.notice("request_memory", "too much")) == "more:3: too much"


@pytest.mark.parametrize("text", ["queue a from touch ran |", "include : more"])
def test_a_preview_runs_no_program(folder, text):
    folder.write({"more": "include command : touch ran"})
    with pytest.raises(submit.ProgramNeeded):
        folder.parse(text, run_programs=False)
    assert not (folder.path / "ran").exists()
