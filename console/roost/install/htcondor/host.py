"""HTCondor on a host: its programs, its files and its master."""

from __future__ import annotations

from typing import NamedTuple

from roost.install import places, services
from roost.install.changes import Write, script
from roost.install.plan import HTCONDOR, Plan
from roost.install.step import Site

PACKAGE = ACCOUNT = SERVICE = "condor"
PACKAGED = "/usr"
USUAL_PREFIXES = (PACKAGED, "/usr/local", "/opt/htcondor", "/opt/condor")

SETTINGS = "/etc/condor"
ROOT_FILE = f"{SETTINGS}/condor_config"
SETTINGS_FOLDER = f"{SETTINGS}/config.d"
POOL_FILE = f"{SETTINGS_FOLDER}/50-roost-pool.conf"
HOST_FILE = f"{SETTINGS_FOLDER}/51-roost-host.conf"

SECRETS = f"{places.SETTINGS}/htcondor"
KEYS = f"{SECRETS}/passwords.d"
POOL_KEY = f"{KEYS}/POOL"
TOKENS = f"{SECRETS}/tokens.d"
TOKEN = f"{TOKENS}/roost"
ADMIN_TOKENS = f"{SECRETS}/admin-tokens.d"
REVOKED_FILE = f"{SECRETS}/revoked.conf"

# Within the plan's `state` folder.
STATE = "htcondor"
STATE_FOLDERS = ("log", "spool", "execute", "lock", "run")
MOVED_FILE = f"{STATE}/moved.conf"
PID_FILE = f"{places.STATE_LINK}/{STATE}/run/master.pid"

MASTER = services.Master("condor_master", PID_FILE)
CHOSEN = Write(places.ENGINE_FILE, f"{HTCONDOR}\n")  # from then on, `roost` there opens this pool

_FIND = """
for prefix; do
    [ -x "$prefix/sbin/condor_master" ] || continue
    echo "$prefix"
    if [ -d "$prefix/libexec/condor" ]; then echo "$prefix/libexec/condor"; else echo "$prefix/libexec"; fi
    exit
done
"""


class Release(NamedTuple):
    prefix: str
    libexec: str
    is_there: bool

    def tool(self, name: str) -> str:
        return f"{self.prefix}/bin/{name}"


def machine(plan: Plan, name: str) -> str:
    """What HTCondor calls a host. Its tools cannot find one whose name has no dot."""
    return name if "." in name else f"{name}.{plan.pool.name}"


def release(site: Site) -> Release:
    """At the plan's prefix; else the one that the host has; else where the package will put it."""
    given = site.plan.pool.prefix
    found = site.read.output(*script(_FIND, *([given] if given else USUAL_PREFIXES)).argv).out.splitlines()
    prefix = given or PACKAGED
    return Release(found[0], found[1], True) if found else Release(prefix, f"{prefix}/libexec/condor", False)
