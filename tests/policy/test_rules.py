"""A policy is made of another host's settings, on whichever computer has the console."""

from roost.policy.rules import Policy


def test_the_files_that_a_hosts_settings_name_are_not_read_here(tmp_path):
    (ours := tmp_path / "local.conf").write_text("START = false\n")
    for named in (ours, tmp_path / "only-there.conf"):
        settings = {"START": "true", "LOCAL_CONFIG_FILE": str(named), "LOCAL_CONFIG_DIR": str(tmp_path)}
        assert Policy(settings).rules["START"] is True


def test_nor_is_a_command_run_here(tmp_path):
    Policy({"LOCAL_CONFIG_FILE": f"/bin/touch {tmp_path}/ran |"})
    assert not (tmp_path / "ran").exists()
