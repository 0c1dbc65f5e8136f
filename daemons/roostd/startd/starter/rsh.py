"""`$ROOST_RSH HOST COMMAND…`, inside a wide job. It runs as a script, with the standard library alone."""

import json
import os
import socket
import sys
from itertools import dropwhile


def main(folder: str, *arguments: str) -> int:
    words = list(dropwhile(lambda word: word.startswith("-"), arguments))  # ssh's flags, from MPI
    if len(words) < 2:
        print("usage: $ROOST_RSH HOST|NODE COMMAND...", file=sys.stderr)
        return 2
    try:
        os.chdir(folder)
        with socket.socket(socket.AF_UNIX) as starter:
            starter.connect("socket")
            starter.sendall(json.dumps([words[0], " ".join(words[1:])]).encode() + b"\n")
            answer = json.load(starter.makefile("rb"))
    except (OSError, ValueError):
        print("rsh: This node of the job has stopped.", file=sys.stderr)
        return 255
    sys.stdout.buffer.write(answer["stdout"].encode("latin-1", "replace"))
    sys.stderr.buffer.write(answer["stderr"].encode("latin-1", "replace"))
    return int(answer["status"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
