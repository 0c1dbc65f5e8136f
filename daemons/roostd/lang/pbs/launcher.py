"""How a script gets to its machine, and starts there as it would under PBS.

The script travels in the job's environment, with a few lines of sh that write it out and run it. So the job
runs the script as it was at submit time, on either engine, with no file to keep or to clear away.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from roostd.lang.units import KB

MOST_SCRIPT_BYTES = 256 * KB
SERVER = "roost"  # in PBS_JOBID, where PBS has its server's name
ARGUMENTS = ("-c", 'eval "$ROOST_PBS"')  # then the script's name, the cluster, the job's number, its index

_PIECE = 16_000  # characters, which once escaped still fit in the 128 KB that Linux allows one variable
# Each line is whole, because HTCondor takes no line break and they are joined by `;`. The other nodes of a
# parallel job have nothing to run. A job in a sandbox or an uploaded folder stays there, since only that
# comes back. HTCondor gives a job no HOME, and names its hosts only in its ad.
_STEPS = r"""
if [ "${_CONDOR_PROCNO:-0}" != 0 ]; then exit 0; fi
_path=$PATH PATH=/usr/bin:/bin:$PATH
_account=$(getent passwd "$(id -u)") _login=${_account##*:} _account=${_account%:*}
case $_login in ""|*/nologin|*/false) _login=/bin/sh;; esac
export HOME="${HOME:-${_account##*:}}" USER="${USER:-$(id -un)}" SHELL="${SHELL:-$_login}"
export LOGNAME="${LOGNAME:-$USER}" ROOST_JOB_ID="$1.$2" PBS_JOBID="$1${3:+[$3]}.$PBS_SERVER"
if [ "$3" ]; then export PBS_ARRAYID="$3" PBS_ARRAY_INDEX="$3" PBS_ARRAY_ID="$1[].$PBS_SERVER"; fi
_spool=$(mktemp -d "${_CONDOR_SCRATCH_DIR:-/tmp}/.pbs.XXXXXX") && printf %b @PIECES@ >"$_spool/$0" || exit 1
export PBS_NODEFILE="${ROOST_NODEFILE:-$_spool/.nodes}"
_hosts=$(sed -n 's/^AllRemoteHosts = "\(.*\)"/\1/p' "${_CONDOR_JOB_AD:-/dev/null}" | tr , ' ')
for _host in ${_hosts:-$(uname -n)}; do seq "$PBS_NUM_PPN" | sed "s/.*/${_host##*@}/"; done >"$_spool/.nodes"
[ . -ef "${PBS_O_INITDIR:-$PBS_O_WORKDIR}" ] && _start=${PBS_O_INITDIR:-$HOME} || PBS_O_WORKDIR=$PWD _start=.
if [ -d "$_start" ]; then cd "$_start"; fi
export PBS_JOBDIR="$PWD" PATH="$_path"
unset ROOST_PBS @NAMES@
exec @INTERPRETER@ "$_spool/$0" @ARGUMENTS@
"""


def variables_to_run(
    script: str, interpreter: Sequence[str], arguments: Sequence[str], *, indexed_name: bool
) -> dict[str, str]:
    """With no `interpreter`, the owner's login shell reads the script. Torque puts the index in the name."""
    pieces = {
        f"ROOST_PBS_SCRIPT_{number}": _escaped(script[start : start + _PIECE])
        for number, start in enumerate(range(0, len(script), _PIECE))
    }
    parts = {
        "PIECES": " ".join(f'"${name}"' for name in pieces),
        "NAMES": " ".join(pieces),
        "INTERPRETER": shlex.join(interpreter) or '"$_login"',
        "ARGUMENTS": shlex.join(arguments),
    }
    steps = ['PBS_JOBNAME="$PBS_JOBNAME-$3"'] * indexed_name + _STEPS.strip().split("\n")
    return {"ROOST_PBS": re.sub(r"@([A-Z_]+)@", lambda found: parts[found[1]], "; ".join(steps)), **pieces}


def _escaped(text: str) -> str:
    """For `printf %b`: on one line, and with nothing that a submit file or a match would read."""

    def escape(found: re.Match[str]) -> str:
        return {"\n": r"\n", "\\": r"\\"}.get(found[0]) or rf"\0{ord(found[0]):03o}"

    return re.sub(r"[\0-\x1f\x7f\\]|\$(?=\$|\w*\()|(?<= )#", escape, text)
