"""What a DAG file means. `tests/engines/test_workflows.py` holds the same meanings against DAGMan."""

import pytest

from roostd.errors import SourceError
from roostd.lang import dag
from roostd.lang.dag import reader
from roostd.lang.dag.rescue import read_rescue, rescue_text
from roostd.lang.dag.translation import translate
from tests.support.workflows import chain, edges, jobs, workflow_of


def node(workflow, name):
    return workflow.nodes[workflow.places[name]]


def values(workflow, name):
    return {each.name: each.value.text for each in node(workflow, name).variables.values()}


def test_a_node_may_be_used_above_its_line_and_keywords_have_any_case():
    workflow = workflow_of("parent A Child a\nJob A x.sub dir d Noop\nNODE a \\\n  y.sub done")
    assert edges(workflow) == {"A>a"}
    assert [(n.work, n.folder, n.noop, n.done) for n in workflow.nodes] == [
        ("x.sub", "d", True, False),
        ("y.sub", "", False, True),
    ]


def test_the_settings_of_a_node():
    workflow = workflow_of("""
        JOB A "my file.sub"
        RETRY A 3 UNLESS-EXIT 42
        ABORT-DAG-ON A -9 RETURN 5
        PRIORITY A -4
        PRE_SKIP A 7
        CATEGORY A big
        MAXJOBS big 2
        SCRIPT DEFER 3 60 DEBUG pre.log stderr PRE A ./pre $JOB "a b"
    """)
    (a,) = workflow.nodes
    assert (a.work, a.retries, a.unless_exit, a.abort_on, a.abort_with) == ("my file.sub", 3, 42, -9, 5)
    assert (a.priority, a.pre_skip, workflow.limits[a.category]) == (-4, 7, 2)
    assert a.pre._replace(line=None) == (("./pre", "$JOB", '"a', 'b"'), None, 3, 60, "pre.log", "STDERR")


def test_vars_have_two_escapes_and_may_be_attributes():
    workflow = workflow_of(jobs("A") + r'VARS A a = "x \"y\" \\n"  +B="1"append="# $(JOB)"')
    assert values(workflow, "A") == {"a": r'x "y" \n', "+B": "1", "append": "# $(JOB)"}


def test_the_last_line_wins_and_all_nodes_spares_the_final_node_and_splices():
    workflow = workflow_of(
        'VARS A v="own"\nVARS all_nodes v="all"\nVARS B V="own"\nFINAL F f\nSPLICE S s\n' + jobs("A B"),
        s=jobs("X"),
    )
    assert [values(workflow, name) for name in ("A", "B", "F", "S+X")] == [{"v": "all"}, {"V": "own"}, {}, {}]


def test_all_nodes_reaches_only_the_files_that_are_included_above_it():
    workflow = workflow_of(
        "INCLUDE up\nRETRY ALL_NODES 1\nINCLUDE down\nJOB B x", up=jobs("A"), down=jobs("C")
    )
    assert [node(workflow, name).retries for name in "ABC"] == [1, 1, 0]


def test_a_splice_is_joined_at_its_first_and_last_nodes_and_has_its_own_names():
    workflow = workflow_of(
        jobs("A Z") + "SPLICE S outer DIR d\nPARENT A CHILD S\nPARENT S CHILD Z\nMAXJOBS +all 5",
        **{
            "d/outer": "JOB A x\nSPLICE T inner DIR e\nPARENT A CHILD T\nCATEGORY A mine\nMAXJOBS mine 1",
            "d/e/inner": "INCLUDE part\nJOB Q x DIR f\nCATEGORY ALL_NODES +all\nMAXJOBS +all 9",
            "d/e/part": "JOB P x",
        },
    )
    assert edges(workflow) == {"A>S+A", "S+A>S+T+P", "S+A>S+T+Q", "S+T+P>Z", "S+T+Q>Z"}
    assert [node(workflow, name).folder for name in ("S+A", "S+T+P", "S+T+Q")] == ["d", "d/e", "d/e/f"]
    assert workflow.limits == {"S+mine": 1, "+all": 5}


def test_descriptions_are_written_inline_or_shared_by_name():
    workflow = workflow_of("""
        JOB A shared
        SUBMIT-DESCRIPTION shared {
            executable = a
        }
        JOB B @=end
            # a comment
            +List = {
            }
        @end DIR d
        JOB C B
    """)
    a, b, c = workflow.nodes
    assert a.work == ("executable = a\n", "main.dag", 2)
    assert b.work == c.work == ("\n+List = {\n}\n", "main.dag", 5) and b.folder == "d"


def test_a_data_node_names_its_places_or_a_stork_file():
    stork = '// in\n[ dap_type = "transfer"; SRC_URL = "sftp://h/a"; dest_url = "file:///b"; ]'
    workflow = workflow_of(
        "DATA A http://h/a b checksum sha256:00 RETRIES 9\nDATA B in.stork NOOP", **{"in.stork": stork}
    )
    assert [each.work for each in workflow.nodes] == [
        ("http://h/a", "b", "sha256:00", 9),
        ("sftp://h/a", "file:///b", "", None),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", " \t\n\n").rstrip().encode(),
        lambda text: text.replace(" ", "\xa0").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "x.dag").write_bytes(saved(chain("AB") + 'VARS B x="1"\nJOB C {\nx=1\n}\nRETRY C 2\n'))
    workflow = dag.read("x.dag", dag.files_in(str(tmp_path)))
    assert (edges(workflow), values(workflow, "B"), node(workflow, "C").retries) == ({"A>B"}, {"x": "1"}, 2)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("PARENT Alpha CHILD Betta", "there is no node Betta. Did you mean Beta?"),
        ("PARENT Alpha, Beta CHILD Beta", "Only spaces separate names"),
        ("PARENT Alpha Beta", "the word CHILD"),
        ("PARENT Beta CHILD Beta", "closes a cycle: Beta → Beta."),
        ("PARENT Alpha CHILD Beta # then", "Put a comment on a line of its own"),
        ("JOB Alpha x", "given already, at main.dag:1"),
        ("JOB a+b x", "cannot be a name"),
        ("JOB child x", "is a keyword"),
        ("JOB C", "the file is missing. Write `JOB NAME FILE"),
        ("JOB C x y", "`y` is out of place"),
        ("JOB C {", "has no end"),
        ("JBO C x", "Did you mean JOB?"),
        ("executable = x", "belongs in a submit description"),
        ("VARS Alpha x=1", "in straight double quotes"),
        (r'VARS Alpha x="C:\data"', "write each backslash as"),
        ("VARS Alpha", "nothing is set"),
        ('VARS Alpha queue="1"', "cannot begin with `queue`"),
        ("RETRY Alpha -1", "a whole number, 0 or more"),
        ("ABORT-DAG-ON Alpha 1 RETURN 256", "from 0 to 255"),
        ("MAXJOBS c 0", "1 or more"),
        ("SCRIPT Alpha x", "PRE or POST is missing"),
        ("SCRIPT PRE Alpha x $Return", "Only a POST script"),
        ("SUBDAG C x.dag", "EXTERNAL is missing"),
        ("DATA C http://h/x", "the destination is missing"),
        ("INCLUDE other", "other: no such file"),
        ("SPLICE S main.dag", "would never end"),
        ("RETRY S 1\nSPLICE S part", "S is a splice"),
        ("PARENT F CHILD Beta\nFINAL F x", "no parent or child"),
        ("RETRY F 1\nFINAL F x", "cannot have RETRY"),
        ("REJECT", "must not run"),
    ],
)
def test_a_fault_is_refused_with_its_line(line, complaint):
    with pytest.raises(SourceError) as refusal:
        workflow_of(jobs("Alpha Beta") + line, part=jobs("X"))
    assert str(refusal.value).startswith("main.dag:3: ") and complaint in str(refusal.value)


def test_a_cycle_is_named_from_the_line_that_closes_it():
    with pytest.raises(SourceError, match=r"^more:2: this line closes a cycle: B → C → D → B\."):
        workflow_of(chain("ABCDE") + "INCLUDE more", more="#\nPARENT D CHILD B")


def test_what_only_dagman_does_is_told_once():
    workflow = workflow_of(jobs("A") + "DOT a\nDOT b\nSCRIPT HOLD A x\nSERVICE S x\nRETRY ALL_NODES 1")
    assert sorted((each.notice.line, each.is_essential) for each in workflow.foreign) == [
        (2, False),
        (4, False),
        (5, True),
    ]


def test_depth_needs_no_recursion_and_a_full_join_is_one_link():
    names = [f"n{number}" for number in range(5000)]
    assert workflow_of(chain(names)).in_order() == list(range(5000))
    with pytest.raises(SourceError, match=r"cycle: n0 → n1 .* … → n4999 → n0\."):
        workflow_of(chain(names) + "PARENT n4999 CHILD n0")
    joined = workflow_of(jobs(names) + f"PARENT {' '.join(names[:2500])} CHILD {' '.join(names[2500:])}")
    assert len(joined.links) == 1 and len(list(joined.parents(4999))) == 2500


@pytest.mark.parametrize("limit", ["MAX_NODES", "MAX_FILES", "MAX_SIZE"])
def test_files_that_multiply_are_stopped_at_a_limit(monkeypatch, limit):
    monkeypatch.setattr(reader, limit, 500)
    files = {
        f"f{level}": "\n".join(f"SPLICE S{copy} f{level + 1}" for copy in range(10)) for level in range(12)
    }
    with pytest.raises(SourceError, match=r"(over the limit of|more than) 500"):
        workflow_of("INCLUDE f0", **files, f12=jobs("A"))


def test_nesting_has_a_limit():
    with pytest.raises(SourceError, match=r"^f31:1: .* more than 32 deep"):
        workflow_of("INCLUDE f0", **{f"f{level}": f"INCLUDE f{level + 1}" for level in range(50)})


def test_a_rescue_file_gives_the_nodes_that_are_done():
    workflow = workflow_of(jobs("A B C"))
    text = rescue_text("odd\nname.dag", 4, ["A", "gone", "C"], ["B"]) + "RETRY B 2 UNLESS-EXIT 9\n"
    done, (notice,) = read_rescue(text, "x.rescue001", workflow)
    assert done == [0, 2] and "no node gone" in notice.message


def test_only_files_that_lead_to_a_data_node_are_translated():
    files = {
        "main.dag": "INCLUDE plain\nSUBDAG EXTERNAL U inner DIR d\n"
        "SUBDAG EXTERNAL L new\nJOB I {\nx = 1\n}\n",
        "plain": jobs("A"),
        "d/inner": 'DATA get "a b" c',
    }

    def load(path):
        if path not in files:
            raise SourceError("no such file.", path)
        return files[path]

    assert translate("plain", load, "the mover") == {}
    files |= (written := translate("main.dag", load, "the mover"))
    assert set(written) == {"main.dag.roost", "d/inner.roost", "d/roost-mover.py", "d/roost-mover.sub"}
    outer, inner = dag.read("main.dag.roost", load), dag.read("d/inner.roost", load)
    assert [each.work for each in outer.nodes] == [
        "node.sub",
        "inner.roost",
        "new",
        ("x = 1\n", "main.dag.roost", 4),
    ]
    assert values(inner, "get") == {"roost_transfer": "\"python3 -I roost-mover.py -- 'a b' c\""}
