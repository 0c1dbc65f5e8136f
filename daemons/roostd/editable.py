"""Which of a job's attributes are its user's to set."""

MATCH_PREFIX = "MATCH_EXP_"  # before the name of an attribute whose $$(…) were filled in

# Only the pool sets these. In a submit they are dropped, and so a resubmitted job starts afresh.
_POOLS_OWN = frozenset(
    """
    Owner OwnerUid ClusterId ProcId GlobalJobId ScheddName QDate JobStatus EnteredCurrentStatus
    TotalSubmitProcs FileSystemDomain RemoteHost LastRemoteHost JobStartDate JobCurrentStartDate
    JobCurrentStartExecutingDate
    CompletionDate LastVacateTime NumShadowStarts NumJobStarts NumJobCompletions NumHolds NumPids
    RemoteWallClockTime RemoteUserCpu RemoteSysCpu CumulativeRemoteUserCpu CumulativeRemoteSysCpu
    BytesSent BytesRecvd CumulativeBytesSent CumulativeBytesRecvd MemoryUsage ResidentSetSize DiskUsage
    CpusProvisioned MemoryProvisioned DiskProvisioned AssignedGPUs ExitCode ExitSignal ExitBySignal
    MissingOutput HoldReason HoldReasonCode HoldReasonSubCode LastHoldReason LastHoldReasonCode
    ReleaseReason RemoveReason VacateReason TerminatedAndRequeued
    CheckpointImages NumCkpts LastCkptTime LastCkptServer LastCheckpointPlatform LastCheckpointError
    NumCkptFailures NumRestarts NumFailedRestarts CommittedTime LostTime CumulativeSuspensionTime
    LastSuspensionTime UnsavedSince CkptStreamSizes WaitingForCheckpoint MigrateTo MigrateBy CouldNotStartOn
    WaitingForJobs AllRemoteHosts RemoteHosts CurrentHosts ExpectedStart RemotePool LastRemotePool
    """.lower().split()
)


def is_users(name: str) -> bool:
    return name.lower() not in _POOLS_OWN and not name.startswith(MATCH_PREFIX)


def is_editable(name: str) -> bool:
    return is_users(name) and name != "JobUniverse"
