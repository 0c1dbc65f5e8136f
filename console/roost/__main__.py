"""`python -m roost` is the `roost` command."""

import sys

from roost.cli import main

try:
    sys.exit(main())
except ModuleNotFoundError as error:
    if (error.name or "roost").startswith("roost"):
        raise
    # `roost install` sends an execute host only the libraries that the plain verbs need.
    sys.exit(f"This Roost lacks the console and SSH (it has no {error.name}). Use a submit host.")
