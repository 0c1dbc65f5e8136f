"""The doctor's reading of a pool's ads, and how hosts are named."""

import pytest

from roost.admin.doctor.daemons import check_absent, check_certificates, check_daemons, check_machines
from roost.admin.doctor.findings import Level, merged
from roost.admin.host_names import in_ranges
from roost.install.plan import expand_names

NOW, DAY = 1_750_000_000, 86400


def daemon(name, state="Running", **more):
    return {"Name": name, "Host": name.partition("@")[2], "State": state, **more}


MANAGER = [daemon(f"{kind}@a") for kind in ("master", "collector", "negotiator", "schedd")]


def said(findings):
    return [(each.level, f"{each.sentence} {each.fix}".strip()) for each in merged(findings)]


def test_hosts_with_the_same_trouble_share_a_line_and_their_daemons_add_none():
    silent = [daemon(f"{kind}@lab{n}", "Silent") for n in (1, 2, 3) for kind in ("master", "startd")]
    ((level, text),) = said(check_daemons([*MANAGER, *silent], NOW))
    assert level is Level.FAILED and text.startswith("lab[1-3]: The manager no longer hears")


def test_a_host_that_is_cut_off_blames_the_link_and_not_what_it_cannot_see():
    alone = [daemon("master@b", Problems=["Cannot reach the collector."]), daemon("startd@b")]
    ((_, text),) = said([*check_daemons(alone, NOW), *check_absent(alone, ["a", "b"])])
    assert text.startswith("b: Cannot reach the collector.")


def test_an_approved_host_that_never_reported_is_missed():
    assert [each.hosts for each in check_absent(MANAGER, ["A", "b", "lab*"])] == [("b",)]


@pytest.mark.parametrize(("days", "level"), [(300, Level.OK), (20, Level.WARNING), (-1, Level.FAILED)])
def test_a_certificate_is_judged_by_the_time_left(days, level):
    masters = [daemon("master@a", CertificateExpires=NOW + days * DAY)]
    assert [found for found, _ in said(check_certificates(masters, NOW))] == [level]


def test_a_machines_own_problems_are_failures():
    machine = {"Name": "b", "State": "Unclaimed", "Problems": ["/home does not answer."]}
    ((level, text),) = said(check_machines([machine], NOW))
    assert level is Level.FAILED and text.startswith("b: /home does not answer. Mend")


@pytest.mark.parametrize("written", ["a, lab[08-12], lab14", "n[9-11].x", "node1, node2", "r1n[1-3], r2n1"])
def test_names_fold_into_ranges_that_expand_to_them(written):
    assert in_ranges(name for part in written.split(", ") for name in expand_names(part)) == written
