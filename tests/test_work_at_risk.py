import pytest

from roost.operations.work_at_risk import Risk, risk_of

RUNNING = {"JobStatus": 2, "JobUniverse": 5, "JobCurrentStartDate": 100, "JobCurrentStartExecutingDate": 100}
SELF_MADE = RUNNING | {"SuccessCheckpointExitCode": 85}
SIGNALLED = SELF_MADE | {"CheckpointSig": "SIGUSR1"}


@pytest.mark.parametrize("job", [RUNNING | {"JobUniverse": 1}, SIGNALLED])
def test_a_job_that_is_checkpointed_as_it_leaves_loses_nothing(job):
    assert risk_of([job], 160) == Risk(saving=1, saved=60)


@pytest.mark.parametrize("job", [RUNNING, SELF_MADE, SIGNALLED | {"LastCheckpointError": "it did not exit"}])
def test_any_other_loses_its_unsaved_work(job):
    assert risk_of([job], 160) == Risk(losing=1, lost=60)
