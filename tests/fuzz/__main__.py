"""Fuzzes the parsers with atheris, one after another. What it learns and finds is kept in .cache/fuzz/."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz.target import PROJECT, STRETCH, workplace
from tests.fuzz.targets import TARGETS

KEPT = PROJECT / ".cache/fuzz"
# Past either of the last two, an input is a finding.
LONGEST_INPUT, MOST_SECONDS, MOST_MEGABYTES = 4096, 60, 2048


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TARGETS)}; default all")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one target on this input only")
    args = parser.parse_args()
    if unknown := set(args.names) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}. Choose from {', '.join(TARGETS)}.")
    if args.seconds < 1 or (args.replay and len(args.names) != 1):
        parser.error("--seconds takes 1 or more, and --replay one NAME.")
    if args.replay and not args.replay.is_file():
        parser.error(f"there is no file {args.replay}.")
    if args.replay:
        return _replay(args.names[0], args.replay.read_bytes())
    print(f"{'target':<12} {'inputs':>11} {'edges':>6}  result", flush=True)
    all_clean = [_fuzz(name, args.seconds) for name in args.names or TARGETS]
    return 0 if all(all_clean) else 1


def _replay(name, data):
    with tempfile.TemporaryDirectory() as folder, workplace(Path(folder)):
        print("accepted" if TARGETS[name].accepts(data) else "refused with a clear error")
    return 0


def _fuzz(name, seconds):
    corpus, log, words = KEPT / name / "corpus", KEPT / name / "log", KEPT / name / "words"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[name].seed_bytes()):
        (corpus / f"seed-{number}").write_bytes(seed)
    spelt = (
        "".join(f"\\x{byte:02x}" for byte in word.encode())
        for word in f"{STRETCH} 9{STRETCH} {TARGETS[name].words}".split()
    )
    words.write_text("".join(f'"{word}"\n' for word in spelt))
    options = {
        "max_total_time": seconds,
        "max_len": LONGEST_INPUT,
        "timeout": MOST_SECONDS,
        "rss_limit_mb": MOST_MEGABYTES,
        "dict": words,
        "artifact_prefix": f"{KEPT / name}/",
        "print_final_stats": 1,
    }
    with tempfile.TemporaryDirectory() as folder, log.open("wb") as output:
        command = [sys.executable, "-m", "tests.fuzz.engine", name, folder, corpus]
        command += [f"-{option}={value}" for option, value in options.items()]
        status = subprocess.run(command, cwd=PROJECT, stdout=output, stderr=output).returncode
    said = log.read_text(errors="replace")
    inputs, edges = (
        int(([0, *re.findall(pattern, said)])[-1]) for pattern in (r"executed_units: (\d+)", r" cov: (\d+)")
    )
    result = f"FAILED: see {log.relative_to(PROJECT)}" if status else "nothing found"
    print(f"{name:<12} {inputs:>11,} {edges:>6}  {result}", flush=True)
    return status == 0


if __name__ == "__main__":
    sys.exit(main())
