"""One user of the soak, run on a submit host: user.py FOLDER SEED LONGEST_JOB

They submit, hold, release and remove until FOLDER/stop appears. Each request goes into FOLDER/diary before it
is made, and again when it has been answered. The audit holds the pool to that diary.
"""

import json
import random
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import roost

MOST_QUEUED = 150
HELD_BY_ME = "JobStatus == 5 && HoldReasonCode == 1"
RUN_NUMBER = "$$([ifThenElse(isUndefined(NumShadowStarts), 1, NumShadowStarts + 1)])"
DESCRIPTION = """
executable = /home/job.sh
arguments = "{trail} {batch} $(Process) '{run}' $(manner) $(tenths)"
output = out.$(Process)
log = {log}
initialdir = {folder}
should_transfer_files = {transfer}
requirements = {requirements}
+SoakBatch = "{batch}"
queue manner, tenths from (
{jobs}
)
"""


class User:
    def __init__(self, pool, folder, seed, longest_job):
        self.pool, self.folder, self.random = pool, folder, random.Random(seed)
        self.tenths = round(10 * longest_job)
        self.mine = f'Owner == "{folder.owner()}"'

    def note(self, what, **details):
        with (self.folder / "diary").open("a") as diary:
            diary.write(json.dumps({"what": what, **details}) + "\n")

    def work(self):
        while not (self.folder / "stop").exists():
            time.sleep(self.random.uniform(0.2, 1.4))
            with suppress(roost.RoostError):
                queued = self.pool.q(constraint=self.mine, attrs=["ClusterId", "ProcId", "JobStatus"])
                if queued and self.random.random() < 0.3:
                    self.meddle(queued)
                elif len(queued) < MOST_QUEUED:
                    self.submit([self.job() for _ in range(self.random.randint(1, 40))])
        self.insist(lambda: self.pool.release(constraint=f"{self.mine} && {HELD_BY_ME}"))
        for machine in (self.folder / "stop").read_text().split():
            self.insist(lambda machine=machine: self.submit(["plain 0"], f'Machine == "{machine}"'))

    def insist(self, request):
        while True:
            with suppress(roost.RoostError):
                return request()
            time.sleep(0.2)

    def job(self):
        """Most end at once. The long ones fill most of the slots, and some outlast a lease."""
        most = self.random.choices([0, self.tenths // 8, self.tenths], [92, 6, 2])[0]
        manner = self.random.choice(["plain", "deaf", "sprawling"]) if most else "plain"
        return f"{manner} {self.random.randint(0, most)}"

    def submit(self, jobs, requirements="true"):
        batch = f"{self.folder.name}-{time.time_ns():x}"
        folder, transfers = self.folder / batch, self.random.random() < 0.6
        folder.mkdir()
        text = DESCRIPTION.format(
            trail=self.folder / "trail",
            log=self.folder / "events.log",
            run=RUN_NUMBER,
            batch=batch,
            folder=folder,
            transfer="YES" if transfers else "NO",
            requirements=requirements,
            jobs="\n".join(jobs),
        )
        (folder / "job.sub").write_text(text)
        self.note("submit", batch=batch, jobs=len(jobs), transfers=transfers)
        self.note("submitted", batch=batch, cluster=self.pool.submit(folder / "job.sub"))

    def meddle(self, queued):
        running = [job for job in queued if job["JobStatus"] == 2]
        job = self.random.choice(running if running and self.random.random() < 0.7 else queued)
        name = f"{job['ClusterId']}.{job['ProcId']}"
        verb = self.random.choice(["hold", "hold", "release", "release", "rm", "vacate"])
        self.note(verb, job=name)
        if verb == "release":
            self.pool.release(constraint=f"{self.mine} && {HELD_BY_ME}")
        elif getattr(self.pool, verb)(name) and verb == "rm":
            self.note("removed", job=name)


if __name__ == "__main__":
    warnings.simplefilter("ignore", roost.SubmitWarning)  # that a machine is missing just now
    with roost.connect() as pool:
        User(pool, Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])).work()
