"""One target under atheris: `python -m tests.fuzz.engine NAME FOLDER [libFuzzer's arguments]`."""

import sys
from pathlib import Path

import atheris


def main(name, folder, *options):
    # Roost imports much only when it is needed, so this lasts for the whole run.
    with atheris.instrument_imports(include=["roost", "roostd"], enable_loader_override=False):
        from tests.fuzz.target import workplace
        from tests.fuzz.targets import TARGETS

        with workplace(Path(folder)):
            atheris.Setup([name, *options], TARGETS[name].accepts)
            atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
