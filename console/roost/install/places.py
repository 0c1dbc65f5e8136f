"""Where things are on an installed host."""

from __future__ import annotations

from roost.install.plan import Plan

SETTINGS = "/etc/roost"
GLOBAL_FILE = f"{SETTINGS}/roost.conf"
LOCAL_FILE = f"{SETTINGS}/local.conf"
CHECK_FILE = f"{SETTINGS}/check.conf"  # only while a host is being verified
ENGINE_FILE = f"{SETTINGS}/engine"  # only where it is not the built-in one
AUTHORITY = f"{SETTINGS}/tls/ca.pem"
HOST_KEY = f"{SETTINGS}/tls/host.key"
STATE_LINK = f"{SETTINGS}/state"
PID_FILE = f"{STATE_LINK}/run/master.pid"


def python(plan: Plan) -> str:
    return f"{plan.folders.software}/current/bin/python"


def roost(plan: Plan) -> list[str]:
    return [python(plan), "-I", "-m", "roost"]


def certificates(plan: Plan, *command: str) -> list[str]:
    return [python(plan), "-I", "-m", "roostd", "certificates", SETTINGS, *command]
