"""Every setting that the daemons read: its kind, its default, and a line of help."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    TEXT = "text"
    FLAG = "true or false"
    EXPRESSION = "a ClassAd expression"
    AMOUNT = "a number, 0 or more"
    POSITIVE = "a number above 0"
    COUNT = "a whole number, 1 or more"
    PORT = "a port number, up to 65535"
    CAP = "a number of jobs, or an expression that gives one for each Owner"
    MEGABYTES = "a size, such as 2GB or 2048 (MB)"
    BACKFILL = "easy, shortest or none"
    DAEMONS = "a list of COLLECTOR, NEGOTIATOR, SCHEDD, CKPT_SERVER, STARTD and STARTD.NAME"


class Option(NamedTuple):
    kind: Kind
    default: str
    help: str


def _options(*rows: tuple[str, Kind, str, str]) -> dict[str, Option]:
    return {name: Option(kind, default, help) for name, kind, default, help in rows}


# fmt: off
OPTIONS = _options(
    # The master
    ("DAEMON_LIST", Kind.DAEMONS, "COLLECTOR, NEGOTIATOR, SCHEDD, STARTD",
     "The daemons that the master runs. Each STARTD.NAME is one more machine."),
    ("MASTER_BACKOFF_CONSTANT", Kind.POSITIVE, "0.1", "Seconds before a daemon that died is started again."),
    ("MASTER_BACKOFF_FACTOR", Kind.POSITIVE, "2", "Each further death multiplies that pause by this."),
    ("MASTER_BACKOFF_CEILING", Kind.POSITIVE, "3600", "The longest pause, in seconds."),
    ("MASTER_RECOVER_FACTOR", Kind.AMOUNT, "300", "Seconds of running after which deaths are forgiven."),
    ("NOT_RESPONDING_TIMEOUT", Kind.POSITIVE, "600", "Seconds before a daemon that hangs is killed."),
    ("SHUTDOWN_GRACEFUL_TIMEOUT", Kind.AMOUNT, "30", "Seconds before a graceful stop turns into a fast one."),
    ("SHUTDOWN_FAST_TIMEOUT", Kind.POSITIVE, "10", "Seconds before a daemon that will not stop is killed."),
    ("MAX_DEFAULT_LOG", Kind.COUNT, "10000000", "Bytes at which a daemon's log is renamed to NAME.log.old."),
    ("BACKUP_INTERVAL", Kind.AMOUNT, "86400", "Seconds between automatic backups; 0 for none."),
    ("BACKUP_DIR", Kind.TEXT, "", "Where each host has a folder of them; by default, in its state folder."),
    ("BACKUPS_KEPT", Kind.COUNT, "3", "Automatic backups kept; the oldest go first."),
    # Every daemon's clients
    ("MAX_CLIENT_CONNECTIONS", Kind.COUNT, "2000", "Connections of clients that one daemon keeps open."),
    ("MAX_CLIENT_MEMORY", Kind.MEGABYTES, "256", "What one daemon holds for clients that are slow."),
    ("CLIENT_GREETING_TIMEOUT", Kind.POSITIVE, "30", "Seconds in which a new connection must speak."),
    # A shared pool
    ("POOL_NAME", Kind.TEXT, "", "What the installed pool is called."),
    ("CONDOR_HOST", Kind.TEXT, "", "The addresses or names of the manager, and then of its standby."),
    ("HAD_LIST", Kind.TEXT, "", "The manager and its standby, as certified. Empty if there is no standby."),
    ("MANAGER_TIMEOUT", Kind.POSITIVE, "10", "Seconds of a manager's silence after which the other leads."),
    ("REPLICATION_INTERVAL", Kind.POSITIVE, "10", "Seconds between copies of users' usage to the standby."),
    ("COLLECTOR_PORT", Kind.PORT, "9618", "The manager's TCP port, the same on every host."),
    ("SCHEDD_PORT", Kind.PORT, "9619", "The submit hosts' TCP port, the same on every host."),
    ("SERVICE_ACCOUNT", Kind.TEXT, "roost", "The account that the collector and the negotiator run as."),
    ("SHARED_FOLDERS", Kind.TEXT, "", "If set, jobs in other folders have their files transferred."),
    ("SHARED_MOUNTS", Kind.TEXT, "", "Folders that must be live mounts for jobs to run in place here."),
    ("SHARED_MOUNT_TYPE", Kind.TEXT, "", "The type of file system that those must have, such as nfs4."),
    ("APPROVED_HOSTS", Kind.TEXT, "*", "The hosts that may take part. Others wait to be approved."),
    ("REVOKED_CERTIFICATES", Kind.TEXT, "", "Serial numbers of certificates that are turned away."),
    ("QUEUE_SUPER_USERS", Kind.TEXT, "", "Users who may act on anyone's jobs in this host's queue."),
    ("ALLOW_READ", Kind.TEXT, "*", "Who may see queues, machines and settings."),
    ("ALLOW_WRITE", Kind.TEXT, "*", "Who may submit jobs, and act on their own."),
    ("ALLOW_ADMINISTRATOR", Kind.TEXT, "", "Who may steer daemons, read their logs and act on any job."),
    ("ALLOW_OWNER", Kind.TEXT, "$(ALLOW_ADMINISTRATOR)", "Who may reclaim, drain and pause this machine."),
    ("ALLOW_CONFIG", Kind.TEXT, "$(ALLOW_ADMINISTRATOR)", "Who may change settings: as good as root."),
    ("ALLOW_NEGOTIATOR", Kind.TEXT, "*", "Which managers may match jobs."),
    *((f"DENY_{level}", Kind.TEXT, "", f"Who is refused, whatever ALLOW_{level} says.")
      for level in ("READ", "WRITE", "ADMINISTRATOR", "OWNER", "CONFIG", "NEGOTIATOR")),
    # Flocking
    ("FLOCK_TO", Kind.TEXT, "", "The pools in which jobs that find no slot here may run, in order."),
    ("FLOCK_FROM", Kind.TEXT, "", "The pools whose jobs may run here."),
    ("FLOCK_AFTER", Kind.AMOUNT, "10", "Seconds that jobs wait before each further pool is asked."),
    ("FLOCK_ACCOUNT", Kind.TEXT, "nobody", "The account that other pools' jobs run as."),
    ("FLOCK_HOST", Kind.TEXT, "", "As NAME.FLOCK_HOST, the addresses of that pool's manager."),
    ("FLOCK_PORT", Kind.PORT, "9618", "As NAME.FLOCK_PORT, its COLLECTOR_PORT."),
    ("FLOCK_AUTHORITY", Kind.TEXT, "", "As NAME.FLOCK_AUTHORITY, its POOL_AUTHORITY."),
    # Mail
    ("CONDOR_ADMIN", Kind.TEXT, "", "Who is mailed when a daemon dies, or a disk or a database fails."),
    ("SMTP_SERVER", Kind.TEXT, "", "HOST or HOST:PORT that takes mail. Without it, sendmail is used."),
    ("MAIL_FROM", Kind.TEXT, "roost@$(FULL_HOSTNAME)", "The sender of the pool's mail."),
    ("EMAIL_DOMAIN", Kind.TEXT, "$(FULL_HOSTNAME)", "Added to a recipient that has no domain."),
    # The collector
    ("CLASSAD_LIFETIME", Kind.POSITIVE, "900", "Seconds that a silent machine stays listed."),
    ("POOL_HISTORY_SAMPLING_INTERVAL", Kind.POSITIVE, "60", "Seconds between stored samples of the pool."),
    # The negotiator
    ("NEGOTIATOR_INTERVAL", Kind.POSITIVE, "60", "Seconds before failed matches are tried again unprompted."),
    ("CONCURRENCY_LIMIT_DEFAULT", Kind.AMOUNT, "2308032", "The limit for a name that has no NAME_LIMIT."),
    ("PRIORITY_HALFLIFE", Kind.POSITIVE, "86400", "Seconds in which past usage loses half its weight."),
    ("DEFAULT_PRIO_FACTOR", Kind.POSITIVE, "1", "The priority factor of a user who has not been given one."),
    ("NICE_USER_PRIO_FACTOR", Kind.POSITIVE, "10000000", "The priority factor of jobs with nice_user."),
    ("REMOTE_PRIO_FACTOR", Kind.POSITIVE, "10000", "The priority factor of a friendly pool's users."),
    ("BACKFILL", Kind.BACKFILL, "easy", "Which jobs may pass a waiting wide job: easy, shortest or none."),
    ("PREEMPTION_REQUIREMENTS", Kind.EXPRESSION,
     "time() - EnteredCurrentState > 3600 && RemoteUserPrio > SubmitterUserPrio * 1.2",
     "When a user of better priority may evict a job."),
    ("PREEMPTION_RANK", Kind.EXPRESSION, "RemoteUserPrio", "Which job is evicted first: the highest."),
    ("MAX_JOBS_RUNNING_PER_OWNER", Kind.CAP, "undefined", "The most jobs that one user runs in the pool."),
    # The schedd
    ("MAX_JOBS_PER_OWNER", Kind.CAP, "undefined", "The most jobs that one user has in this queue."),
    ("MAX_JOBS_RUNNING", Kind.AMOUNT, "10000", "The most jobs that this queue runs at once."),
    ("MAX_LOCAL_JOBS_RUNNING", Kind.AMOUNT, "200", "The most local jobs that run on this host at once."),
    ("MAX_SCHEDULER_JOBS_RUNNING", Kind.AMOUNT, "500", "The same for scheduler jobs, such as workflows."),
    ("MAX_HISTORY_JOBS", Kind.COUNT, "1000000", "Finished jobs kept; the oldest go first."),
    ("MAX_OUTPUT_WAIT", Kind.AMOUNT, "14400", "Seconds that outputs wait for room before their job is held."),
    ("BATCH_LINGER", Kind.AMOUNT, "3600", "Seconds that a finished batch stays in the console's queue."),
    ("CLAIM_WORKLIFE", Kind.AMOUNT, "1200", "Seconds in which a claim may take its owner's next job."),
    ("JOB_DEFAULT_REQUESTMEMORY", Kind.MEGABYTES, "128", "Memory set aside for a job that asks for none."),
    ("JOB_DEFAULT_REQUESTDISK", Kind.AMOUNT, "1024", "KB of scratch set aside for a job that asks for none."),
    ("JOB_DEFAULT_LEASE_DURATION", Kind.POSITIVE, "300", "Seconds that a job runs on without its schedd."),
    ("PERIODIC_EXPR_INTERVAL", Kind.POSITIVE, "1", "Seconds between checks of jobs' periodic_* rules."),
    ("FILESYSTEM_DOMAIN", Kind.TEXT, "$(FULL_HOSTNAME)", "Hosts with the same value see the same files."),
    ("SUBMIT_FILTER", Kind.TEXT, "", "A program that accepts, changes or rejects each submission."),
    ("SUBMIT_FILTER_TIMEOUT", Kind.POSITIVE, "15", "Seconds after which a silent filter refuses it."),
    # The startd: what it offers
    ("NUM_CPUS", Kind.COUNT, "$(DETECTED_CPUS)", "Cores offered to jobs."),
    ("MEMORY", Kind.MEGABYTES, "$(DETECTED_MEMORY)", "Memory offered to jobs."),
    ("RESERVED_MEMORY", Kind.MEGABYTES, "0", "Memory kept back from that."),
    ("RESERVED_DISK", Kind.MEGABYTES, "0", "Scratch space kept back from jobs."),
    ("LOW_MEMORY", Kind.MEGABYTES, "128", "With less memory free than this, the machine is running short."),
    ("MACHINE_RESOURCE_GPUS", Kind.TEXT, "", "A count of GPUs, or their IDs. Without it, they are detected."),
    ("JAVA", Kind.TEXT, "java", "The JVM of the java universe. Empty for none."),
    ("JAVA_EXTRA_ARGUMENTS", Kind.TEXT, "", "Options for the JVM of every java job."),
    ("CONTAINER_RUNTIME", Kind.TEXT, "apptainer, singularity, podman, docker",
     "What runs container images: the first of these that works and takes that kind. Empty for none."),
    ("STARTD_ATTRS", Kind.TEXT, "", "Settings to advertise as attributes of the machine."),
    ("POLLING_INTERVAL", Kind.POSITIVE, "5", "Seconds between readings of the machine, and its reports."),
    # The startd: its owner's policy
    ("CONSOLE_DEVICES", Kind.TEXT, "", "More devices whose use shows that the owner is here, such as ttyS0."),
    ("KEYBOARD_DEVICES", Kind.TEXT, "", "If set, the only devices that are watched for the owner."),
    ("START", Kind.EXPRESSION, "true", "When a job may start here."),
    ("IS_OWNER", Kind.EXPRESSION, "Start =?= false", "When the machine is in the Owner state."),
    ("RANK", Kind.EXPRESSION, "0", "How much the machine likes a job."),
    ("WANT_SUSPEND", Kind.EXPRESSION, "true", "Whether a job may be suspended."),
    ("SUSPEND", Kind.EXPRESSION, "false", "When a job is suspended."),
    ("CONTINUE", Kind.EXPRESSION, "true", "When a suspended job goes on."),
    ("PREEMPT", Kind.EXPRESSION, "false", "When a job is evicted."),
    ("MAXJOBRETIREMENTTIME", Kind.EXPRESSION, "0", "Seconds of running in which a job is not evicted."),
    ("WANT_VACATE", Kind.EXPRESSION, "true", "Whether an evicted job gets its kill_sig before it is killed."),
    ("KILL", Kind.EXPRESSION, "false", "When a vacating job is killed."),
    ("MACHINEMAXVACATETIME", Kind.EXPRESSION, "600", "The most seconds that a job may take to vacate."),
    ("RUNBENCHMARKS", Kind.EXPRESSION, "false", "When an unclaimed machine measures Mips and KFlops."),
    ("DRAIN", Kind.FLAG, "false", "Let running jobs end, and take no more."),
    ("PAUSE", Kind.FLAG, "false", "Suspend running jobs, and take no more."),
    ("RECLAIMED", Kind.FLAG, "false", "Evict running jobs at once, and stay in the Owner state."),
    ("SET_ASIDE_TIME", Kind.AMOUNT, "600",
     "Seconds that a machine on which jobs fail, and only there, is first set aside. 0 for never."),
    ("MATCH_TIMEOUT", Kind.POSITIVE, "300", "Seconds that a slot waits to be claimed."),
    ("KILLING_TIMEOUT", Kind.POSITIVE, "30", "Seconds from killing a job to killing its starter."),
    # The startd: how jobs run
    ("JOB_STOP_GRACE", Kind.AMOUNT, "5", "Seconds from kill_sig to kill, when a person stops a job."),
    ("JOB_RENICE_INCREMENT", Kind.AMOUNT, "10", "How much nicer than the daemons jobs run."),
    ("BASE_CGROUP", Kind.TEXT, "roost", "The jobs' cgroup, unless systemd gives one. Empty for none at all."),
    ("JOB_DEFAULT_PATH", Kind.TEXT, "/usr/local/bin:/usr/bin:/bin", "The PATH of a job that sets none."),
    # Checkpoints
    ("CRIU", Kind.TEXT, "", "The path of criu. Without it, the one on PATH is used."),
    ("PERIODIC_CHECKPOINT", Kind.EXPRESSION, "time() - LastPeriodicCheckpoint > 10800",
     "When a running job is checkpointed."),
    ("CKPT_SERVER_PORT", Kind.PORT, "9620", "The checkpoint servers' TCP port, the same on every host."),
    ("CKPT_SERVER_DOMAIN", Kind.TEXT, "", "A machine sends images to the servers that have its value."),
    ("CKPT_SERVER_DIR", Kind.TEXT, "", "Where a checkpoint server keeps images. Without it, in its spool."),
    ("CKPT_MAX_SPACE", Kind.MEGABYTES, "0", "The most that a server or spool holds; 0 for no limit."),
    ("CKPT_USER_QUOTA", Kind.MEGABYTES, "0", "The most that it holds of one user's; 0 for no limit."),
    ("CKPT_RESERVED_DISK", Kind.MEGABYTES, "256", "Disk space that images leave free."),
    ("CKPT_IMAGES_KEPT", Kind.COUNT, "2", "How many of a job's newest images are kept."),
    ("CKPT_SERVER_PATIENCE", Kind.AMOUNT, "60", "Seconds that any job waits for its image's server."),
    ("MAX_DISCARDED_RUN_TIME", Kind.AMOUNT, "3600", "After that, less work than this is done again."),
)
# fmt: on

CONCURRENCY_LIMIT = Option(Kind.AMOUNT, "", "How much of this concurrency limit running jobs may use.")


def option_for(name: str) -> Option | None:
    """`name` may carry a prefix, as in `maquina2.NUM_CPUS`."""
    bare = name.rpartition(".")[2].upper()
    return OPTIONS.get(bare) or (CONCURRENCY_LIMIT if bare.endswith("_LIMIT") else None)
