"""The java universe, on a real JVM."""

import shutil
import subprocess

import pytest

from roost.folders import bundled
from roostd.jobs import HoldCode, JobId, JobStatus
from roostd.query import Table
from tests.support.console import open_console
from tests.support.pools import FIRST, rows_when, settled

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")]

MAIN = """
public class Main {
    public static void main(String[] words) throws Exception {
        switch (words[0]) {
            case "tell":
                long heap = Runtime.getRuntime().maxMemory() >> 20;
                String greeting = lib.Greeter.greet(System.getProperty("who"));
                System.out.println(greeting + "," + words[1] + "," + heap);
                break;
            case "throw":
                for (int line = 0; line < 30_000; line++) System.err.println("chatter ".repeat(10));
                throw new IllegalStateException("no fuel", new java.io.IOException("the cause"));
            case "hoard":
                System.out.println(new long[1 << 27].length);
            default:
                System.exit(1);
        }
    }
}
"""
GREETER = (
    'package lib; public class Greeter { public static String greet(String who) { return "hi " + who; } }'
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    (folder / "Main.java").write_text(MAIN)
    (folder / "Greeter.java").write_text(GREETER)
    subprocess.run(["javac", "-d", ".", "Main.java", "Greeter.java"], cwd=folder, check=True)
    subprocess.run(["jar", "cf", "lib.jar", "lib"], cwd=folder, check=True)
    shutil.rmtree(folder / "lib")
    return folder


@pytest.fixture
def lab(lab):
    lab.configure(JAVA="java")
    return lab


async def submit(lab, pool, built, commands):
    text = f"universe = java\nexecutable = {built}/Main.class\njar_files = {built}/lib.jar\n{commands}"
    return await pool.submit(lab.describe(text))


async def run(lab, pool, built, commands):
    cluster, jobs, *_ = await submit(lab, pool, built, commands)
    await settled(pool, str(cluster))
    return [await pool.job(JobId(cluster, proc)) for proc in range(jobs)]


def why(lab, job):
    return " ".join(lab.roost("why", job).stdout.split())


async def test_a_class_runs_with_its_jars_options_and_a_heap_within_its_memory(lab, pool, built):
    commands = """
        arguments = "Main tell 'two words'"
        java_vm_args = "'-Dwho=Ana B'"
        request_memory = 400
        output = out.$(Process)
        queue should_transfer_files in YES NO
    """
    assert [job["ExitCode"] for job in await run(lab, pool, built, commands)] == [0, 0]
    for output in ("out.0", "out.1"):
        greeting, words, heap = lab.read(output).split(",")
        assert (greeting, words) == ("hi Ana B", "two words") and 200 < int(heap) <= 320
    [machine] = await rows_when(pool, "HasJava && JavaMajorVersion >= 11", table=Table.MACHINES)
    version = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    assert f'"{machine["JavaVersion"]}"' in version and machine["JavaVendor"]


async def test_the_programs_own_failure_ends_the_job_with_its_exception_named(lab, pool, built):
    cases = "request_memory = 300\nqueue arguments from (\nMain throw\nMain hoard\nMian\nMain exit\n)"
    jobs = await run(lab, pool, built, cases)
    assert {(job["JobStatus"], job["ExitCode"], job["NumShadowStarts"]) for job in jobs} == {(4, 1, 1)}
    assert [job.get("ExceptionName") for job in jobs] == [
        "java.lang.IllegalStateException",
        "java.lang.OutOfMemoryError",
        "java.lang.ClassNotFoundException",
        None,
    ]
    assert "failed: java.lang.IllegalStateException." in (said := why(lab, "1.0")) and "no fuel" in said

    [job] = await run(lab, pool, built, "arguments = Main tell\njava_vm_args = -Xfast\nqueue")
    assert (job["JobStatus"], job["HoldReasonCode"]) == (JobStatus.HELD, HoldCode.CANNOT_START)
    assert "Unrecognized option: -Xfast" in job["HoldReason"]
    await rows_when(pool, "HasJava && Problems is undefined", table=Table.MACHINES)


async def test_a_jvm_that_breaks_sends_the_job_back_and_takes_no_more(lab, built):
    options = lab.write("jvm.options", "-Xss1m")
    lab.configure(JAVA_EXTRA_ARGUMENTS=f"@{options}")
    async with lab.pool() as pool:
        await rows_when(pool, "HasJava", table=Table.MACHINES)
        options.write_text("-Xmx1k")
        await submit(lab, pool, built, "arguments = Main tell it\nqueue")
        [machine] = await rows_when(pool, "!HasJava && size(Problems) == 1", table=Table.MACHINES)
        assert "no java jobs" in machine["Problems"][0] and "Too small maximum heap" in machine["Problems"][0]
        await rows_when(pool, "JobStatus == 1 && NumShadowStarts == 1")
        assert (await lab.run(pool, "true"))["ExitCode"] == 0
        job = await pool.job(FIRST)
        assert (job["JobStatus"], job["NumShadowStarts"], job.get("ExitCode")) == (JobStatus.IDLE, 1, None)
        assert (
            "no machine has a working JVM" in (said := why(lab, "1.0")) and "Too small maximum heap" in said
        )


async def test_a_job_waits_for_a_machine_whose_jvm_works(lab, built):
    lab.configure(JAVA=lab.write("java", "#!/bin/sh\necho libjvm.so is missing; exit 1"))
    async with lab.pool() as pool:
        await rows_when(pool, "!HasJava", table=Table.MACHINES)
        await submit(lab, pool, built, "arguments = Main tell it\nqueue")
        assert "does not work: libjvm.so is missing" in why(lab, "1.0")
        async with open_console(pool, (160, 40)) as console:
            await console.press("3")
            await console.shows("libjvm.so", "CONTAINER_RUNTIME is empty")
            await pool.configure("JAVA", "java")
            [machine] = await rows_when(pool, "HasJava", table=Table.MACHINES)
            await console.shows(machine["JavaVersion"])
        await settled(pool, "1")
        job = await pool.job(FIRST)
        assert (job["ExitCode"], job["NumShadowStarts"]) == (0, 1)


def test_the_sample_runs_from_its_source(lab):
    shutil.copytree(bundled("sample_pool") / "jobs" / "java", lab.folder, dirs_exist_ok=True)
    lab.roost("submit", "collatz.sub")
    assert [lab.roost("wait", job).returncode for job in ("1.1", "1.2")] == [0, 1]
    assert lab.read("collatz.1.out") == "Below 1000000, 837799 takes the most steps: 524.\n"
    assert "failed: java.lang.NumberFormatException" in why(lab, "1.2")
