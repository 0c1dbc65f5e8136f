"""Attribute names: any letter case finds them, and the well-known ones have one spelling."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roostd.lang.classad.values import Ad, Value

_JOB = """
    AccountingGroup AcctGroup AcctGroupUser AllowedExecuteDuration AllowedJobDuration Args Arguments
    AssignedGPUs BytesRecvd BytesSent ClusterId Cmd CommittedTime CompletionDate ConcurrencyLimits
    ContainerImage CoreSize CpusProvisioned CumulativeBytesRecvd CumulativeBytesSent CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSuspensionTime CurrentHosts DAGManJobId DAGNodeName DeferralTime
    DiskProvisioned DiskUsage DockerImage EnteredCurrentStatus Env Environment Err ExecutableSize ExitBySignal
    ExitCode ExitSignal ExitStatus GlobalJobId HoldKillSig HoldReason HoldReasonCode HoldReasonSubCode
    ImageSize In Iwd JobBatchName JobCurrentStartDate JobCurrentStartExecutingDate JobDescription
    JobLeaseDuration JobMaterializeLimit JobMaterializeMaxIdle JobMaxRetries JobMaxVacateTime JobNotification
    JobPrio JobRunCount JobStartDate JobStatus JobSuccessExitCode JobUniverse KillSig LastHoldReason
    LastHoldReasonCode LastHoldReasonSubCode LastJobStatus LastMatchTime LastRemoteHost LastSuspensionTime
    LastVacateTime LeaveJobInQueue MaxHosts MemoryProvisioned MemoryUsage MinHosts MissingOutput NiceUser
    NotifyUser NumCkpts NumHolds NumJobCompletions NumJobStarts NumPids NumRestarts NumShadowStarts
    NumSystemHolds OnExitHold OnExitHoldReason OnExitHoldSubCode OnExitRemove Out Owner PeriodicHold
    PeriodicHoldReason PeriodicHoldSubCode PeriodicRelease PeriodicRemove PeriodicVacate PreserveRelativePaths
    ProcId ProjectName QDate Rank ReleaseReason RemoteHost RemoteSysCpu RemoteUserCpu RemoteWallClockTime
    RemoveKillSig RemoveReason RequestCpus RequestDisk RequestGPUs RequestMemory RequestMemoryIsDefault
    RequireGPUs Requirements ResidentSetSize ScheddName ShouldTransferFiles StreamErr StreamOut
    SuccessCheckpointExitCode TerminatedAndRequeued TotalSuspensions TransferCheckpoint TransferErr
    TransferExecutable TransferIn TransferInput TransferInputSizeMB TransferOut TransferOutput
    TransferOutputRemaps User UserLog VacateReason WaitingForJobs WantCheckpoint WantGracefulRemoval
    WhenToTransferOutput
"""
_BATCH = """
    JobsFailed JobsHeld JobsIdle JobsRemoved JobsRunning JobsSelected JobsSucceeded JobsSuspended
    JobsUnexpanded SecondsLeft TotalSubmitProcs
"""
_SLOT = """
    Activity Arch AvailableGPUs ClockDay ClockMin CondorLoadAvg CondorPlatform CondorVersion ConsoleIdle Cpus
    CurrentRank CurrentTime DetectedCpus DetectedMemory Disk DynamicSlot EnteredCurrentActivity
    EnteredCurrentState FileSystemDomain GPUs HasDocker HasFileTransfer HasJava HasSingularity JobId JobIds
    JobStart KeyboardIdle KFlops LastBenchmark LastHeardFrom LastPeriodicCheckpoint LoadAvg Machine
    MaxJobRetirementTime Memory MemoryAvailable Mips MyAddress MyCurrentTime MyType Name OpSys OpSysAndVer
    OpSysMajorVer OpSysName OpSysVer PartitionableSlot RemoteOwner RemoteUser RoostVersion RunningJobs SlotID
    SlotType Start State TargetType TotalCondorLoadAvg TotalCpus TotalDisk TotalGPUs TotalLoadAvg TotalMemory
    TotalSlotCpus TotalSlotDisk TotalSlotGPUs TotalSlotMemory TotalSlots UidDomain Users
    OpSysLongName OpSysShortName KeyboardProblem KeyboardSource Reclaimed
    CgroupControllers IsOwner MachineMaxVacateTime RunBenchmarks
"""
_DAEMON = "DaemonStartTime LastExit LastExitTime NextStart Pid Restarts Troubles"
_SHARED_POOL = """
    Address Approved CertificateExpires Host InStep Leads Managers OwnerUid Paused Problems
    RemoteScheddName Roles
"""
_PREEMPTION = "AccountingName ClaimId Displaces PreemptingOwner RetirementTimeRemaining"
_FAIR_SHARE = """
    CoresDue CoresWaiting LastUsageTime MaxJobsRunning Priority PriorityFactor RealPriority RemoteUserPrio
    RemoteUserResourcesInUse ResourcesUsed SubmitterUserPrio SubmitterUserResourcesInUse SubmittorPrio
    WeightedAccumulatedUsage
"""
_CHECKPOINTS = """
    CheckpointImages CheckpointInterval CheckpointPlatform CheckpointProblem CheckpointProgram CheckpointSig
    HasCheckpointing LastCheckpointError LastCheckpointPlatform LastCkptServer LastCkptTime LostTime MigrateBy
    CkptStreamSizes MigrateTo NumCkptFailures NumFailedRestarts UnsavedSince WaitingForCheckpoint
"""
_PARALLEL = """
    AllRemoteHosts ExpectedStart ParallelShutdownPolicy RemoteHosts RequiresWholeMachine
"""
_JAVA = """
    ExceptionMessage ExceptionName ExceptionOccurred JarFiles JavaMajorVersion JavaProblem
    JavaSpecificationVersion JavaVendor JavaVersion JavaVMArguments
"""
_CONTAINERS = """
    ContainerProblem ContainerRuntimes DockerOverrideEntrypoint HasContainer HasDockerURL HasSandboxImage
    HasSIF TransferContainer WantContainer WantDocker
"""
_PBS = "IsOverWalltime JobDependencies NotifyOnStart PbsArrayIndex"
_WIDE = "BackfillUntil Gang GangNode GangSize MachineHost ReservedFrom RunTimeLimit"
_WORKFLOWS = """
    DAGManNodeRetry DAGParentNodeNames OtherJobRemoveRequirements DAG_File DAG_ForcedRun DAG_RetriesAsked
    DAG_Status DAG_NodesTotal DAG_NodesDone DAG_NodesFailed DAG_NodesFutile DAG_NodesQueued DAG_NodesReady
    DAG_NodesUnready DAG_NodesPrerun DAG_NodesPostrun DAGMan_MaxJobs DAGMan_MaxIdle DAGMan_MaxPreScripts
    DAGMan_MaxPostScripts DAG_RetriesHeeded
"""
_BROKEN_MACHINES = "CouldNotStartOn Doubts SetAside"
_FLOCKING = "LastRemotePool RemotePool SubmitterPool WantFlocking"

WELL_KNOWN = frozenset(
    name
    for names in (
        _JOB,
        _BATCH,
        _SLOT,
        _DAEMON,
        _SHARED_POOL,
        _PREEMPTION,
        _FAIR_SHARE,
        _CHECKPOINTS,
        _PARALLEL,
        _JAVA,
        _CONTAINERS,
        _PBS,
        _WIDE,
        _WORKFLOWS,
        _BROKEN_MACHINES,
        _FLOCKING,
    )
    for name in names.split()
)
_SPELLINGS = {name.lower(): name for name in WELL_KNOWN}
KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})


def spelling(name: str) -> str:
    """The one spelling of a well-known name; any other name as it is."""
    return _SPELLINGS.get(name.lower(), name)


def is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and text.lower() not in KEYWORDS


def key_in(ad: Ad, name: str) -> str:
    """The key under which the ad holds this attribute, or would."""
    if name in WELL_KNOWN or name in ad:
        return name
    return _SPELLINGS.get(name.lower()) or search(ad, name)


def search(ad: Ad, name: str) -> str:
    """The ad's key that is this name in any letter case, or else the name."""
    lower, length = name.lower(), len(name)
    for key in ad:
        if len(key) == length and key.lower() == lower:
            return key
    return name


def lookup(ad: Ad, name: str) -> Value:
    """The attribute as it is stored, unevaluated."""
    return ad.get(key_in(ad, name))


def put(ad: Ad, name: str, value: Value) -> None:
    ad[key_in(ad, spelling(name))] = value
