"""The table of verbs. A verb's module is imported only when the verb is used."""

from __future__ import annotations

from importlib import import_module
from typing import NamedTuple

from roost.cli.parser import Parser


class Verb(NamedTuple):
    declare: str  # "module:function" in this package; the function fills in a `Parser`
    summary: str
    changes: bool = False  # `--readonly` refuses it


# A name of two words is a verb of a family, such as `roost config get`.
SECTIONS: dict[str, dict[str, Verb]] = {
    "Start": {
        "demo": Verb("lifecycle:declare_demo", "try Roost on a sample pool of three machines"),
        "up": Verb("lifecycle:declare_up", "start your personal pool", changes=True),
        "down": Verb("lifecycle:declare_down", "stop your personal pool", changes=True),
    },
    "Submit and follow": {
        "submit": Verb("submit:declare_submit", "queue the jobs of a submit file or a PBS script"),
        "run": Verb("submit:declare_run", "queue a command, with no submit file", changes=True),
        "q": Verb("listings:declare_q", "list the queue"),
        "history": Verb("listings:declare_history", "list finished jobs, newest first"),
        "wait": Verb("waiting:declare_wait", "wait for jobs to end"),
        "why": Verb("why:declare_why", "explain a job's or a machine's state"),
        "logs": Verb("files:declare_logs", "show a job's output"),
        "fetch": Verb("files:declare_fetch", "bring results back from a remote pool"),
        "shell": Verb("files:declare_shell", "open a shell in a running job's folder", changes=True),
    },
    "Workflows": {
        "dag submit": Verb("workflows:declare_submit", "run the workflow of a DAGMan file"),
        "dag status": Verb("workflows:declare_status", "list the workflows, or one workflow's nodes"),
        "dag retry": Verb("workflows:declare_retry", "run a workflow's failed nodes again", changes=True),
    },
    "Act on jobs": {
        "hold": Verb("actions:declare_action", "keep jobs from running", changes=True),
        "release": Verb("actions:declare_action", "let held jobs run again", changes=True),
        "rm": Verb("actions:declare_action", "remove jobs from the queue", changes=True),
        "suspend": Verb("actions:declare_action", "pause running jobs where they are", changes=True),
        "continue": Verb("actions:declare_action", "let suspended jobs go on", changes=True),
        "vacate": Verb("actions:declare_action", "send running jobs back to the queue", changes=True),
        "prio": Verb("actions:declare_prio", "set which of your jobs run first", changes=True),
        "edit": Verb("actions:declare_edit", "set an attribute of queued jobs", changes=True),
    },
    "Checkpoints": {
        "checkpoint now": Verb("checkpoints:declare_now", "save running jobs' work", changes=True),
        "checkpoint list": Verb("checkpoints:declare_list", "list jobs' images"),
        "checkpoint migrate": Verb("checkpoints:declare_migrate", "move jobs to a machine", changes=True),
        "checkpoint rollback": Verb(
            "checkpoints:declare_rollback", "take jobs back to an image", changes=True
        ),
        "checkpoint prune": Verb("checkpoints:declare_prune", "drop jobs' older images", changes=True),
        "checkpoint servers": Verb("checkpoints:declare_servers", "list where images are kept"),
        "checkpoint run": Verb("standalone:declare_run", "run a command here; Ctrl-Z freezes it into a file"),
        "checkpoint resume": Verb("standalone:declare_resume", "go on from such a file"),
    },
    "The pool": {
        "status": Verb("listings:declare_status", "list the machines' slots"),
        "reclaim": Verb("nodes:declare_owners_order", "take your machine back from the pool", changes=True),
        "lend": Verb("nodes:declare_owners_order", "lend your machine to the pool again", changes=True),
        "stats": Verb("usage:declare_stats", "print the pool's use over time"),
        "report": Verb("usage:declare_report", "write a web page of the pool's usage graphs"),
        "sample": Verb("usage:declare_sample", "record the machines of a pool that keeps no record"),
        "userprio": Verb("priorities:declare_list", "list users' priorities and fair shares"),
        "userprio setfactor": Verb("priorities:declare_set_factor", "weight a user's priority", changes=True),
        "userprio reset": Verb("priorities:declare_reset", "forget what users have used", changes=True),
        "policy": Verb("policy:declare_show", "show when machines run jobs"),
        "policy try": Verb("policy:declare_try", "show what another policy would have yielded"),
        "policy set": Verb("policy:declare_set", "change the policy of the pool or a machine", changes=True),
        "policy reset": Verb("policy:declare_reset", "take back a `policy set`", changes=True),
        "config get": Verb("config:declare_get", "print a setting's value"),
        "config set": Verb("config:declare_set", "change a setting and reconfigure", changes=True),
        "config unset": Verb("config:declare_unset", "take back a `config set`", changes=True),
        "config list": Verb("config:declare_list", "list the settings"),
        "pools": Verb("pools:declare_list", "list the saved pools"),
        "pools add": Verb("pools:declare_add", "save a pool's address under a name"),
        "pools remove": Verb("pools:declare_remove", "forget a saved pool"),
        "flock": Verb("flock:declare_list", "list the friendly pools"),
        "flock add": Verb("flock:declare_add", "let waiting jobs run in another pool", changes=True),
        "flock remove": Verb("flock:declare_remove", "stop flocking with a pool", changes=True),
    },
    "Administer": {
        "install": Verb("install:declare_install", "turn hosts that have SSH into a pool"),
        "uninstall": Verb("install:declare_uninstall", "take a pool off its hosts"),
        "doctor": Verb("doctor:declare_doctor", "check every layer of the pool, and name each fix"),
        "backup": Verb("backups:declare_backup", "save the queue, history, priorities, usage and settings"),
        "restore": Verb("backups:declare_restore", "go back to a backup", changes=True),
        "exec": Verb("execute:declare_exec", "run a command on many hosts", changes=True),
        "node list": Verb("nodes:declare_list", "list the pool's hosts"),
        "node add": Verb("nodes:declare_add", "install more hosts into the pool"),
        "node approve": Verb("nodes:declare_order", "let waiting hosts take part", changes=True),
        "node drain": Verb(
            "nodes:declare_order", "let a machine's jobs end, and start no more", changes=True
        ),
        "node pause": Verb(
            "nodes:declare_order", "suspend a machine's jobs, and start no more", changes=True
        ),
        "node resume": Verb("nodes:declare_order", "let a machine run jobs again", changes=True),
        "node remove": Verb("nodes:declare_remove", "take hosts out of the pool"),
        "daemon list": Verb("daemons:declare_list", "list the daemons"),
        "daemon start": Verb("daemons:declare_order", "start daemons that were stopped", changes=True),
        "daemon stop": Verb("daemons:declare_order", "stop daemons", changes=True),
        "daemon restart": Verb("daemons:declare_order", "restart daemons", changes=True),
        "daemon reconfigure": Verb("daemons:declare_reconfigure", "reread the settings files", changes=True),
        "daemon log": Verb("daemons:declare_log", "show the end of a daemon's log"),
        "user list": Verb("users:declare_list", "list the pool's users"),
        "user add": Verb("users:declare_add", "add a user to every host", changes=True),
        "user remove": Verb("users:declare_remove", "remove a user from every host", changes=True),
        "user passwd": Verb("users:declare_passwd", "change a user's password on every host", changes=True),
    },
    "Tools": {
        "eval": Verb("evaluate:declare_eval", "evaluate a ClassAd expression"),
        "completion": Verb("completion:declare_completion", "print a completion script for your shell"),
    },
}
LISTED = {name: verb for section in SECTIONS.values() for name, verb in section.items()}

# For programs to call, so left out of help and completion.
HIDDEN: dict[str, Verb] = {
    "bridge": Verb("bridge:declare_bridge", "join stdin and stdout to a daemon, for a client over SSH"),
    "pools list": Verb("pools:declare_list", "list the saved pools"),
    "complete": Verb("completion:declare_complete", "list the ways to finish a command line"),
}
VERBS = LISTED | HIDDEN


def parser_for(name: str) -> Parser:
    module, function = VERBS[name].declare.split(":")
    parser = Parser(name, VERBS[name].summary)
    getattr(import_module(f"roost.cli.{module}"), function)(parser)
    return parser


def family(word: str) -> list[str]:
    """The verbs of two words that begin with this one."""
    return [name for name in LISTED if name.startswith(f"{word} ")]
