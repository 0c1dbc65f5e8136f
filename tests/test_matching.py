import pytest

from roostd.lang.classad import Expr
from roostd.matching import Request, matches, rank, requested, whole_machine

SLOT = {"Cpus": 2, "Memory": 1000, "Disk": 500, "Requirements": Expr("Start"), "Start": True}


def test_a_job_that_asks_for_nothing_takes_one_core():
    assert requested({}, SLOT) == Request(1, 0, 0, 0)


def test_a_request_is_evaluated_against_the_slot_and_rounded_up():
    assert requested({"RequestMemory": Expr("TARGET.Memory / 3.0")}, SLOT).memory == 334


@pytest.mark.parametrize("amount", [-1, "2", None, float("nan"), float("inf"), Expr("Missing"), Expr("1 +")])
def test_a_request_that_is_not_an_amount_matches_nothing(amount):
    assert requested({"RequestDisk": amount}, SLOT) is None
    assert not matches({"RequestDisk": amount}, SLOT)


@pytest.mark.parametrize(
    ("name", "most"), [("RequestCpus", 2), ("RequestMemory", 1000), ("RequestDisk", 500), ("RequestGPUs", 0)]
)
def test_each_request_must_fit(name, most):
    assert matches({name: most}, SLOT)
    assert not matches({name: most + 0.5}, SLOT)


def test_both_sides_must_agree():
    picky = SLOT | {"Start": Expr('TARGET.Owner == "mia"')}
    assert matches({"Owner": "mia", "Requirements": Expr("Cpus > 1")}, picky)
    assert not matches({"Owner": "raj", "Requirements": Expr("Cpus > 1")}, picky)
    assert not matches({"Owner": "mia", "Requirements": Expr("Cpus > 2")}, picky)
    assert not matches({"Owner": "mia", "Requirements": Expr("HasDocker")}, picky)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Memory / 2", 500.0), ("Cpus > 1", 1.0), ("Missing", 0.0), ('"9"', 0.0), ("0.0 / 0", 0.0)],
)
def test_a_rank_is_a_number_or_zero(text, expected):
    assert rank({"Rank": Expr(text)}, SLOT) == expected


def test_the_whole_machine_has_what_its_jobs_took():
    slot = SLOT | {"TotalCpus": 8, "TotalMemory": 4000}
    assert matches({"RequestCpus": 8, "RequestMemory": 4000}, whole_machine(slot))
    assert slot["Cpus"] == 2


@pytest.mark.parametrize(
    ("job", "needed"),
    [
        ({"JobUniverse": 10}, {"HasJava"}),
        ({"DockerImage": "debian"}, {"HasDocker", "HasDockerURL"}),
        ({"ContainerImage": "docker://debian"}, {"HasDocker", "HasDockerURL"}),
        ({"ContainerImage": "tool.sif"}, {"HasSIF"}),
        ({"ContainerImage": "/images/tool/"}, {"HasSandboxImage"}),
    ],
)
def test_a_job_matches_only_a_machine_with_the_tool_for_it(job, needed):
    offers = ("HasJava", "HasDocker", "HasDockerURL", "HasSIF", "HasSandboxImage")
    lacking = {"Cpus": 1, **dict.fromkeys(offers, False)}
    assert {offer for offer in offers if matches(job, lacking | {offer: True})} == needed
