import getpass
import re

import pytest

from tests.support.pools import wait_until

ME = getpass.getuser()


@pytest.mark.slow
def test_priorities_are_listed_weighted_and_reset(roost, lab):
    assert roost("userprio").out == "Nobody has used the pool yet.\n"
    assert roost("userprio", "--json").json == []
    lab.write("three.sub", "executable = /bin/sleep\narguments = 600\nqueue 3\n")
    roost("submit", "three.sub")
    wait_until(lambda: re.search(rf"{ME} +0.50 +0.50 +1 +2 +2 +1 +0.0 +now", roost("userprio").out))

    assert roost("userprio", "setfactor", ME, "2.5") == (0, f"The priority factor of {ME} is 2.5.\n", "")
    assert f"Did you mean `{ME}`?" in roost("userprio", "setfactor", f"{ME}x", "0.1").err
    stranger, mine = roost("userprio", "--json").json
    assert (stranger["Priority"], stranger["CoresDue"]) == (0.05, 0)
    assert mine["Priority"] == pytest.approx(2.5 * mine["RealPriority"])
    assert [row["Name"] for row in roost("userprio", ME, "--json").json] == [ME]
    roost("userprio", "setfactor", f"{ME}x", "1")
    assert f"{ME}x" not in roost("userprio").out

    roost("rm", "1")
    wait_until(lambda: not roost("userprio", "--json").json[0]["ResourcesUsed"])
    reset = roost("userprio", "reset", "nobody-else", ME)
    assert (reset.status, reset.out) == (1, f"Reset the usage of {ME}.\n")
    assert "no usage of 'nobody-else'" in reset.err
    (mine,) = roost("userprio", "--json").json
    assert (mine["Priority"], mine["WeightedAccumulatedUsage"]) == (1.25, 0)


@pytest.mark.slow
def test_a_slip_is_named_and_changes_nothing(roost):
    assert "Did you mean `setfactor`?" in roost("userprio", "set", ME, "2").err
    odd = roost("userprio", "setfactor", "a\x1b[2J", "2")
    assert odd.status == 1
    assert "is not a user's name" in odd.err
    assert "--readonly forbids" in roost("--readonly", "userprio", "setfactor", ME, "2").err
    assert roost("userprio", "--json").json == []


@pytest.mark.parametrize("factor", ["0", "-1", "nan", "inf", "1e13", "high", ""])
def test_a_factor_is_a_positive_number(cli, factor):
    refused = cli("userprio", "setfactor", "mia", factor)
    assert refused.status == 2
    assert "A priority factor is a number" in refused.err
