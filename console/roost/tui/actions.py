"""Everything that a key can do.

One line here feeds the key, the footer, the help, the action finder and `--readonly`. An action is on offer
wherever the focused widget, or one around it, has a method `do_NAME`. `keys.toml` uses the names.
"""

from __future__ import annotations

from typing import NamedTuple

from roost.pools.base import Capability
from roost.tui.registry import DESTINATIONS

GENERAL, VIEWS, MOVING, LISTS = "General", "Views", "Moving", "Lists"
EVERYWHERE = {GENERAL, VIEWS, MOVING, LISTS}  # groups whose keys no other action can share


class Command(NamedTuple):
    name: str
    keys: str  # the defaults, separated by spaces
    label: str  # for the footer; without one, the action is only in the help and the finder
    help: str
    needs: Capability | None = None  # an action that changes the pool names what it takes
    writes: bool = False  # changes something other than the pool, so `--readonly` removes it too

    @property
    def changes_things(self) -> bool:
        return self.writes or self.needs is not None


_ACT, _CONFIGURE, _DAEMONS = Capability.ACT, Capability.CONFIGURE, Capability.RESTART_DAEMONS
_IMAGES = Capability.CHECKPOINT

GROUPS: dict[str, tuple[Command, ...]] = {
    "Jobs": (
        Command("remedy", "f", "Fix", "Apply the remedy that Why suggests", _ACT),
        Command("hold", "h", "Hold", "Hold jobs, stopping those that run", _ACT),
        Command("release", "r", "Release", "Release held jobs", _ACT),
        Command("remove", "x delete", "Remove", "Remove jobs from the queue", _ACT),
        Command("priority", "p", "Priority", "Set the priority of jobs", _ACT),
        Command("edit_job", "e", "Edit", "Edit an attribute of jobs", _ACT),
        Command("suspend", "z", "Suspend", "Suspend running jobs", _ACT),
        Command("continue", "Z", "Continue", "Continue suspended jobs", _ACT),
        Command("vacate", "v", "Vacate", "Vacate jobs: stop them and let them start again", _ACT),
        Command("checkpoint", "C", "Checkpoint", "Checkpoint jobs now; they run on", _IMAGES),
        Command("migrate", "m", "Move", "Migrate jobs to a chosen machine", _IMAGES),
        Command("roll_back_job", "u", "Roll back", "Roll jobs back to a checkpoint", _IMAGES),
        Command("prune", "P", "Prune", "Prune: drop all but jobs' newest images", _IMAGES),
        Command("resubmit", "R", "Resubmit", "Resubmit jobs as a new batch", Capability.SUBMIT),
        Command("fetch", "F", "Fetch", "Bring the results of uploaded jobs to this computer", writes=True),
        Command("why", "w", "Why", "Explain why a job waits, is held or failed"),
        Command("next_tab", "tab ]", "Details", "Next tab of the job's details"),
        Command("previous_tab", "shift+tab [", "", "Previous tab of the job's details"),
        Command("batches", "b", "", "Group jobs in batches, or list them all"),
        Command("details", "i", "", "Show or hide the job's details"),
    ),
    "Machines": (
        Command("lend", "L", "Lend", "Lend reclaimed machines to the pool again", Capability.RECLAIM),
        Command("reclaim", "R", "Reclaim", "Reclaim machines as their owner: jobs leave", Capability.RECLAIM),
        Command("machine_policy", "P", "Policy", "Show the machine's policy, and why it is in its state"),
        Command("grid", "v", "Grid/table", "Switch between the table and the grid"),
        Command("machine_jobs", "J", "Jobs", "Show the machine's jobs in the queue"),
        Command("approve", "A", "Approve", "Approve hosts that wait to take part", Capability.APPROVE),
        Command("resume", "r", "Resume", "Resume machines that are drained or paused", Capability.DRAIN),
        Command(
            "drain", "D", "Drain", "Drain machines: let their jobs end, and start no more", Capability.DRAIN
        ),
        Command(
            "pause", "z", "Pause", "Pause machines: suspend their jobs, and start no more", Capability.PAUSE
        ),
        Command("add_node", "a", "Add", "Install more hosts into the pool", writes=True),
        Command("remove_node", "x delete", "", "Take hosts out of the pool", writes=True),
        Command("exec_there", "!", "", "Go to Exec, aimed at these machines", writes=True),
    ),
    "Workflows": (
        Command(
            "retry_workflow", "r", "Retry", "Run the failed nodes again, and the rest", Capability.SUBMIT
        ),
        Command("next_failure", "n", "Next failure", "Go to the next node that failed or is held"),
        Command("submit_workflow", "a", "Submit", "Submit a DAGMan file", Capability.SUBMIT),
        Command("remove_workflow", "x delete", "Remove", "Remove the workflow, and its nodes' jobs", _ACT),
        Command("workflow_jobs", "J", "", "Show the workflow's jobs in the queue"),
        Command("workflow_log", "L", "", "Show the workflow's own log"),
    ),
    "Policy": (
        Command("apply_policy", "a ctrl+s", "Apply", "Put the changed policy in force", _CONFIGURE),
        Command("adjust_policy", "right", "Change", "The next preset, or a higher value; left goes back"),
        Command("edit_policy", "enter e", "Edit", "Type a field's value, or edit a rule"),
        Command("policy_scope", "m", "Whose", "Turn to the pool's policy, or to one machine's"),
        Command("next_machine", "n", "Next machine", "Show the values of the next machine"),
        Command("reset_policy", "x delete", "Take back", "Take back the policy that was applied", _CONFIGURE),
        Command("policy_section", "tab", "Fields/rules", "Jump between the plain fields and the rules"),
        Command("replay_period", "p", "", "Replay the last day, week or month"),
    ),
    "Daemons": (
        Command("restart", "r", "Restart", "Restart daemons", _DAEMONS),
        Command("start_daemon", "u", "Start", "Start daemons that were stopped", _DAEMONS),
        Command("stop_daemon", "x", "Stop", "Stop daemons", _DAEMONS),
        Command(
            "reconfigure", "R", "Reconfigure", "Have their hosts read the settings files again", _DAEMONS
        ),
    ),
    "Users": (
        Command("set_factor", "f", "Factor", "Set the user's priority factor", Capability.PRIORITIES),
        Command("reset_usage", "r", "Reset", "Forget what the user has used", Capability.PRIORITIES),
        Command("add_user", "a", "Add", "Add a user to every host", writes=True),
        Command("password", "p", "Password", "Change the user's password", writes=True),
        Command("remove_user", "x delete", "Remove", "Remove the user from every host", writes=True),
    ),
    "Exec": (
        Command("run_command", "!", "Run", "Run a command as root on the hosts", writes=True),
        Command("choose_hosts", "h", "Hosts", "Choose the hosts to run on", writes=True),
    ),
    "Settings": (
        Command("setting_host", "h", "Host", "Show and change one host's settings, or all hosts'"),
        Command("edit_setting", "e", "Edit", "Change the setting", Capability.CONFIGURE),
        Command("add_setting", "a", "Add", "Add a setting or macro", Capability.CONFIGURE),
        Command("reset_setting", "x delete", "Reset", "Take back a change to settings", Capability.CONFIGURE),
    ),
    "Pools": (
        Command("add_pool", "a", "Add", "Save a pool under a name", writes=True),
        Command("forget_pool", "x delete", "Forget", "Forget saved pools", writes=True),
    ),
    "Flock": (
        Command("add_friend", "a", "Add", "Let waiting jobs run in another pool", _CONFIGURE),
        Command("remove_friend", "x delete", "Remove", "Stop flocking with the pool", _CONFIGURE),
    ),
    "Logs": (
        Command("stream", "e", "Stdout/stderr", "Switch between standard output and standard error"),
        Command("follow", "f", "Follow", "Follow the end of the log, or stop following"),
        Command("next_match", "n", "Next match", "Find the next line that matches"),
    ),
    "Submit": (
        Command("submit", "ctrl+s", "Submit", "Submit the jobs", Capability.SUBMIT),
        Command("application_forms", "ctrl+t", "Forms", "Choose an application form"),
        Command("recent_jobs", "ctrl+l", "Recent", "Recall one of the last jobs or files"),
        Command("open_file", "ctrl+o", "Open", "Open a submit file or a PBS script"),
        Command("save_file", "f2", "Save", "Save the form as a submit file", writes=True),
        Command("clear_form", "ctrl+n", "Clear", "Start the form afresh"),
        Command("complete", "tab", "", "Complete a path or a choice, or go to the next field"),
    ),
    "Install": (
        Command("next_step", "ctrl+n", "Next", "Go on to the next step", writes=True),
        Command("ssh_hosts", "ctrl+o", "SSH config", "Add hosts from your SSH configuration", writes=True),
        Command("retry", "r", "Retry", "Try again", writes=True),
        Command("leave_out", "x delete", "Leave out", "Go on without this host", writes=True),
        Command("roll_back", "u", "Roll back", "Take back all that this run did", writes=True),
        Command("edit_host", "e", "Edit", "Set the host's address, or its owners", writes=True),
        Command("choose_step", "ctrl+t", "Steps", "Go to a step", writes=True),
        Command("save_plan", "f2", "Save", "Save the plan as a file", writes=True),
        Command("other_plan", "f3", "Afresh", "Start afresh, or change an installed pool", writes=True),
    ),
    "Graphs": (
        Command("next_period", "p tab", "Period", "The next longer period"),
        Command("zoom_in", "+ =", "In", "Zoom in"),
        Command("zoom_out", "-", "Out", "Zoom out"),
        Command("earlier", "left", "Earlier", "Pan to an earlier time"),
        Command("later", "right", "Later", "Pan to a later time"),
        Command("enlarge", "enter", "Enlarge", "Show only the chosen graph, or all again"),
        Command("now", "end", "Now", "Pan to the present"),
        Command("last_hour", "h", "", "Show the last hour"),
        Command("last_day", "D", "", "Show the last day"),
        Command("last_week", "w", "", "Show the last week"),
        Command("last_month", "m", "", "Show the last month"),
        Command("last_year", "y", "", "Show the last year"),
    ),
    LISTS: (
        Command("open", "enter", "Open", "Open the selected row"),
        Command("logs", "l", "Logs", "Show the logs"),
        Command("describe", "d", "Describe", "Describe: every attribute"),
        Command("filter", "/", "Filter", "Filter by text or by a ClassAd constraint"),
        Command("mark", "space", "Mark", "Mark the row; actions apply to all marked rows"),
        Command("mark_all", "ctrl+a", "", "Mark every row that passes the filter"),
        Command("sort", "s", "Sort", "Sort by a column or any attribute"),
        Command("reverse", "S", "", "Reverse the order"),
        Command("columns", "c", "Columns", "Choose the columns"),
    ),
    MOVING: (
        Command("up", "up k", "", "Up"),
        Command("down", "down j", "", "Down"),
        Command("left", "left", "", "Left, or close the batch"),
        Command("right", "right", "", "Right, or open the batch"),
        Command("page_up", "pageup ctrl+b", "", "A page up"),
        Command("page_down", "pagedown ctrl+f", "", "A page down"),
        Command("top", "home g", "", "To the top"),
        Command("bottom", "end G", "", "To the bottom"),
    ),
    VIEWS: tuple(
        Command(
            f"view_{each.name}", each.keys, "", f"{each.title}: {each.help.lower()}", each.needs, each.writes
        )
        for each in DESTINATIONS.values()
    ),
    GENERAL: (
        Command("go", ":", "Go", "Go to a view by name"),
        Command("find_action", "ctrl+p", "Actions", "Find any action"),
        Command("help", "? f1", "Help", "List this view's keys"),
        Command("back", "escape", "Back", "Back: clear marks or the filter, or leave this view"),
        Command("theme", "T", "", "Choose a theme"),
        Command("refresh", "ctrl+r", "", "Read everything again, or reconnect now"),
        Command("quit", "q ctrl+c ctrl+q", "Quit", "Quit; the pool and its jobs go on"),
    ),
}

COMMANDS = {command.name: command for group in GROUPS.values() for command in group}
GROUP_OF = {command.name: title for title, group in GROUPS.items() for command in group}
