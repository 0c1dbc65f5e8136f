"""From hosts that have only sshd and python3 to a working pool.

plan        what the admin wants; `plan_file` reads and writes it, `saved` keeps an installed pool's
engines     what a plan can choose; `htcondor` holds what is particular to that one
fleet       the SSH connections; each runs `on_host` as root, and `remote` speaks to it
facts       what each host is; `checks` names its problems
step        reads a host and lists `changes`, but makes none; `steps` has one file for each
pipeline    survey, review, apply, verify; `removal` takes it all back
operator    the person in charge, be it at a terminal or in the wizard
"""
