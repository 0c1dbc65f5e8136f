"""Unpacking Roost as a virtual environment of its own, with no pip and no ensurepip."""

import hashlib
import io
import os
import shutil
import zipfile

from roost.install.on_host import disk
from roost.install.on_host.programs import Refusal, run

COMPLETE = "complete"


def unpack(archive: str, sha256: str, folder: str, python: str, version: "list[int]", compiled: bool) -> None:
    with open(archive, "rb") as file:
        data = file.read()
    os.unlink(archive)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise Refusal("The software did not arrive whole. Check the space in /tmp.")
    packages = os.path.join(folder, "lib", "python{}.{}".format(*version), "site-packages")
    os.makedirs(os.path.join(folder, "bin"), exist_ok=True)
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        for member in bundle.infolist():
            path = bundle.extract(member, packages)
            if member.external_attr >> 16 & 0o100:
                os.chmod(path, 0o755)
    ours = os.path.join(folder, "bin", "python")
    disk.link(ours, python)
    settings = f"home = {os.path.dirname(python)}\ninclude-system-site-packages = false\n"
    disk.write(os.path.join(folder, "pyvenv.cfg"), settings, 0o644)
    if not compiled:  # users cannot write here, so each of their commands would compile it all again
        run([ours, "-I", "-m", "compileall", "-q", packages], timeout=900, may_fail=True)
    run([ours, "-I", "-c", "import psutil, roostd, sqlite3, ssl"])
    run(["sync", "-f", folder], may_fail=True)
    disk.write(os.path.join(folder, COMPLETE), "", 0o644)


def prune(releases: str, keep: "list[str]") -> None:
    for name in os.listdir(releases):
        if name not in keep and os.path.isfile(os.path.join(releases, name, "pyvenv.cfg")):
            shutil.rmtree(os.path.join(releases, name))
