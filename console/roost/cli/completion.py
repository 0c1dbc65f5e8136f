"""Tab completion. Each shell's script only hands the line to `roost complete`, so it never goes stale."""

from __future__ import annotations

import argparse
import shlex
from argparse import Namespace
from collections.abc import Sequence

from roost.cli.dispatch import GlobalParser
from roost.cli.parser import Parser, connect
from roost.cli.verbs import LISTED, family, parser_for
from roost.display import batch_name, command_line, job_id, safe
from roost.operations.settings import read_settings
from roost.pools.base import Pool
from roost.pools.catalog import PERSONAL, saved_pools
from roost.pools.personal import personal_pool
from roostd.errors import RoostError
from roostd.query import Query, Table

# `roost complete` prints a word, a tab and its meaning on each line, or exits 3 to ask for file names.
_FILES = 3
_SCRIPTS = {
    "bash": """\
_roost() {
    local words
    COMPREPLY=()
    words=$("$1" complete -- "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    if (($? == 3)); then
        compopt -o default
    elif [[ $words ]]; then
        mapfile -t COMPREPLY < <(cut -f1 <<<"$words")
    fi
}
complete -F _roost roost
""",
    "zsh": """\
_roost() {
    local -a found
    found=(${(f)"$(${~words[1]} complete -- "${(j: :)words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
    if (( $? == 3 )); then
        _files
    else
        found=("${(@)found/$'\\t'/:}")
        _describe roost found
    fi
}
compdef _roost roost
""",
    "fish": """\
function __roost_complete
    set -l line (commandline -cp | string collect)
    roost complete -- "$line" 2>/dev/null
    if test $status -eq 3
        __fish_complete_path (commandline -ct)
    end
end
complete -c roost -f -a '(__roost_complete)'
""",
}
_ROWS_OFFERED = 200

Offers = dict[str, str]  # each word, and what it means


def declare_completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=list(_SCRIPTS))
    parser.runs(
        lambda args: print(_SCRIPTS[args.shell], end=""),
        {
            'eval "$(roost completion bash)"': "in ~/.bashrc",
            'eval "$(roost completion zsh)"': "in ~/.zshrc, after compinit",
            "roost completion fish | source": "in ~/.config/fish/config.fish",
        },
        "It completes verbs, options, pools and settings, and a running personal pool's jobs.",
    )


def declare_complete(parser: Parser) -> None:
    parser.add_argument("line", help="the command line, up to the cursor")
    parser.runs(_complete, {"roost complete -- 'roost his'": "print history"})


async def _complete(args: Namespace) -> int:
    try:
        *words, partial = shlex.split(f"{args.line}\0")  # the mark makes a word even after a space
        partial = partial[:-1]
        offers = await _offers(words[1:], partial)
    except (ValueError, RoostError):  # a quote is open, or the line is wrong already
        offers = None
    if offers is None:
        return _FILES
    for word, meaning in offers.items():
        if word.lower().startswith(partial.lower()) and shlex.quote(word) == word:
            print(f"{word}\t{safe(meaning)}")
    return 0


async def _offers(words: Sequence[str], partial: str) -> Offers | None:
    """None asks for file names."""
    parser: Parser = GlobalParser()
    if words[-1:] == ["--pool"]:
        return dict(saved_pools())
    if {"-h", "--help", "--version"} & set(words):
        return {}
    args = parser.read(words, Namespace())
    words = args.command
    if words:
        length = 2 if " ".join(words[:2]) in LISTED else 1
        name = " ".join(words[:length])
        if len(words) == 1 and family(name) and not partial.startswith("-"):
            return {member.split()[1]: LISTED[member].summary for member in family(name)}
        if name not in LISTED:
            return {}
        parser, words = parser_for(name), words[length:]
    elif not partial.startswith("-"):
        return {name.split()[0]: verb.summary for name, verb in reversed(LISTED.items())}
    if "--" in words:
        return None
    if words and (option := parser.options.get(words[-1])) and option.nargs != 0:
        return await _values(option, parser.verb, args, partial)
    if partial.startswith("-"):
        return {name: option.help or "" for name, option in parser.options.items() if name.startswith("--")}
    if parser.verb in ("run", "submit", "exec"):
        return None
    return await _values(parser.operands[0], parser.verb, args, partial) if parser.operands else {}


async def _values(argument: argparse.Action, verb: str, args: Namespace, partial: str) -> Offers | None:
    if argument.choices:
        return dict.fromkeys(map(str, argument.choices), "")
    if argument.metavar in ("FILE", "DIR", "WORKFLOW"):
        return None
    async with connect(args) as pool:
        if pool.name != PERSONAL:  # a Tab must never wait on a network, or ask for a password
            return _planned_hosts(pool.name) if argument.metavar in ("NODE", "MACHINE") else {}
        if argument.metavar == "SETTING":
            return {setting.name: setting.help for setting in (await read_settings(pool)).listed}
        if not personal_pool().is_up():
            return {}
        if argument.metavar in ("NODE", "MACHINE", "DAEMON") or (
            verb == "status" and argument.dest == "names"
        ):
            table = Table.DAEMONS if argument.metavar == "DAEMON" else Table.MACHINES
            return {
                str(row["Name"]): "" for row in (await pool.query(table, Query(limit=_ROWS_OFFERED))).rows
            }
        return await _ids(pool, verb, partial) if str(argument.metavar).startswith("ID") else {}


def _planned_hosts(pool: str) -> Offers:
    from roost.admin.plans import plan_file, plan_of

    return {host.name: ", ".join(host.roles) for host in plan_of(pool).hosts} if plan_file(pool) else {}


async def _ids(pool: Pool, verb: str, partial: str) -> Offers:
    """Clusters, and once a dot is typed that cluster's jobs, so that a sweep does not crowd out the rest."""
    cluster, dot, _ = partial.partition(".")
    query = Query((cluster,) if dot else (), limit=_ROWS_OFFERED)
    rows = [] if verb == "history" else (await pool.query(Table.JOBS if dot else Table.BATCHES, query)).rows
    rows = [row for row in rows if row.get("JobsSelected", 1)]  # a batch stays listed after it ends
    if verb in ("history", "logs", "why", "fetch"):
        rows += (await pool.query(Table.HISTORY, query)).rows
    if dot:
        return {job_id(job): command_line(job) for job in rows}
    return {str(row["ClusterId"]): batch_name(row) for row in rows}
