"""The pool's certificate authority and this host's certificate, kept with the `openssl` program.

No private key leaves the host that made it. `python -m roostd certificates SETTINGS COMMAND…` is the
way in, for the installer and the master.
"""

from __future__ import annotations

import grp
import hashlib
import json
import os
import pwd
import re
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from roostd.errors import NewerFormat, RoostError
from roostd.shell.files import replace_file
from roostd.wire.callers import ROLES

DAY = 86400
AUTHORITY_DAYS = 30 * 365
HOST_DAYS = 397
RECORD_FORMAT = 1

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,63}")
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----\n.*?-----END CERTIFICATE-----\n?", re.DOTALL)
_CA_CONFIG = """
[ca]
default_ca = pool
[pool]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = names
[names]
organizationalUnitName = optional
commonName = supplied
[authority]
basicConstraints = critical, CA:true, pathlen:0
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[host]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
"""


class Certificates:
    def __init__(self, folder: Path) -> None:
        self._folder = folder = folder.absolute()
        self._authority, self._authority_key = folder / "ca.pem", folder / "ca.key"
        self._own, self._own_key = folder / "host.pem", folder / "host.key"

    # On the manager

    def create_authority(self, pool: str) -> str:
        if not (self._authority_key.exists() and self._authority.exists()):
            request = self._request(self._authority_key, 0o600, group=0)
            # Unique, so that a certificate from an earlier installation reads as foreign, not as forged.
            subject = f"/OU={os.urandom(8).hex()}/CN={_checked(pool)}"
            made = self._issue(request, subject, AUTHORITY_DAYS, "authority", "-selfsign")
            replace_file(self._authority, made)
        return self._authority.read_text()

    def sign(self, host: str, roles: Sequence[str], request: str, days: float = HOST_DAYS) -> str:
        if unknown := set(roles) - ROLES:
            raise RoostError(f"{min(unknown)!r} is no role. The roles are {', '.join(sorted(ROLES))}.")
        if not self._authority_key.exists():
            raise RoostError(f"This host is not the pool's manager: it has no {self._authority_key}.")
        subject = "".join(f"/OU={role}" for role in sorted(set(roles))) + f"/CN={_checked(host)}"
        certificate = self._issue(request, subject, days, "host", "-cert", str(self._authority))
        serials = [*self._record(host).get("serials", []), _details(certificate)["serial"]]
        record = {"version": RECORD_FORMAT, "roles": list(roles), "request": request, "serials": serials}
        self._record_file(host).parent.mkdir(mode=0o755, exist_ok=True)
        replace_file(self._record_file(host), json.dumps(record))
        return certificate

    def renew(self, host: str) -> str:
        """For the key and the roles that it was last given, so it is of no use to anyone else who asks."""
        if not (record := self._record(host)):
            raise RoostError(f"The manager has no record of {host}. Run `roost install` again.")
        return self.sign(host, record["roles"], record["request"])

    def forget(self, host: str) -> list[str]:
        serials: list[str] = self._record(host).get("serials", [])
        self._record_file(host).unlink(missing_ok=True)
        return serials

    # On every host

    def request(self, service_account: str) -> str:
        try:
            group = pwd.getpwnam(service_account).pw_gid
        except KeyError:
            raise RoostError(f"There is no account {service_account!r} on this host.") from None
        if os.geteuid() == 0 and (name := grp.getgrgid(group).gr_name) != service_account:
            raise RoostError(
                f"{service_account} needs a group of its own, or all of {name} could read the key."
            )
        return self._request(self._own_key, 0o640, group)

    def accept(self, chain: str) -> None:
        """This host's certificate, followed by the authority's unless that is here already."""
        own, *authority = _PEM.findall(chain) or [""]
        trusted = authority[0] if authority else _read(self._authority)
        if problem := self._problem(own, trusted):
            raise RoostError(f"The certificate was not stored: {problem}.")
        replace_file(self._authority, trusted)
        replace_file(self._own, own)

    def describe(self) -> dict[str, Any]:
        own, authority = _read(self._own), _read(self._authority)
        details: dict[str, Any] = {"host": None, "roles": [], "serial": None, "expires": None}
        try:
            details |= _details(own) if own else {}
            problem = self._problem(own, authority)
        except RoostError as error:
            problem = str(error)
        return {
            "authority": hashlib.sha256(authority.encode()).hexdigest() if authority else None,
            "is_authority": self._authority_key.exists(),
            **details,
            "problem": problem,
        }

    def _problem(self, own: str, authority: str) -> str | None:
        if not (own and authority and self._own_key.exists()):
            return "it is missing"
        if _openssl("x509", "-noout", "-pubkey", input=own) != _openssl(
            "pkey", "-pubout", "-in", self._own_key
        ):
            return "it is for another key"
        with tempfile.NamedTemporaryFile("w") as trusted:
            print(authority, file=trusted, flush=True)
            try:
                _openssl("verify", "-no_check_time", "-no-CApath", "-CAfile", trusted.name, input=own)
            except RoostError:
                return "it is from another authority"
        return "it has expired" if _details(own)["expires"] < time.time() else None

    def _request(self, key: Path, mode: int, group: int) -> str:
        self._folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        if not key.exists():
            made = _openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256")
            replace_file(key, made, 0o600)
        if os.geteuid() == 0:
            os.chown(key, 0, group)
            key.chmod(mode)
        return _openssl("req", "-new", "-key", key, "-subj", "/CN=request")

    def _issue(self, request: str, subject: str, days: float, kind: str, *signer: str) -> str:
        """By `openssl ca`, since only it can backdate: a host's clock may be behind, or ours ahead."""
        start, end = (time.strftime("%Y%m%d%H%M%SZ", time.gmtime(at)) for at in (0, time.time() + days * DAY))
        files = {
            "config": _CA_CONFIG,
            "index": "",
            "serial": f"7{os.urandom(16).hex()[1:]}\n",
            "request": request,
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            return _openssl(
                *("ca", "-batch", "-notext", "-config", "config", "-in", "request", "-extensions", kind),
                *("-keyfile", str(self._authority_key), *signer, "-subj", subject),
                *("-startdate", start, "-enddate", end),
                cwd=folder,
            )

    def _record_file(self, host: str) -> Path:
        return self._folder / "issued" / f"{_checked(host)}.json"

    def _record(self, host: str) -> dict[str, Any]:
        path = self._record_file(host)
        try:
            record: dict[str, Any] = json.loads(_read(path) or "{}")
        except ValueError:
            raise RoostError(f"{path} is damaged. Delete it, and run `roost install` again.") from None
        if record.get("version", RECORD_FORMAT) > RECORD_FORMAT:
            raise NewerFormat(path, record["version"], RECORD_FORMAT)
        return record


def _details(certificate: str) -> dict[str, Any]:
    options = ("-serial", "-enddate", "-subject", "-nameopt", "sep_multiline,sname")
    lines = _openssl("x509", "-noout", *options, input=certificate).splitlines()
    fields = [line.strip().partition("=")[::2] for line in lines]
    last = dict(fields)
    return {
        "host": last.get("CN"),
        "roles": [value for name, value in fields if name == "OU"],
        "serial": last["serial"],
        "expires": ssl.cert_time_to_seconds(last["notAfter"]),
    }


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise RoostError(
            f"{name!r} cannot go in a certificate. Use up to 64 letters, digits, '.', '-' and '_'."
        )
    return name


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _openssl(*arguments: str | Path, input: str = "", cwd: str | None = None) -> str:
    try:
        done = subprocess.run(["openssl", *arguments], input=input, cwd=cwd, capture_output=True, text=True)
    except FileNotFoundError:
        raise RoostError("Certificates need the program openssl. Install the package of that name.") from None
    if done.returncode:
        raise RoostError(f"openssl {arguments[0]} failed: {' '.join(done.stderr.split())[-300:]}")
    return done.stdout


def main(name: str, settings: str, *command: str) -> None:
    os.umask(0o022)
    certificates = Certificates(Path(settings, "tls"))
    try:
        match command:
            case ("authority", pool):
                sys.stdout.write(certificates.create_authority(pool))
            case ("request", account):
                sys.stdout.write(certificates.request(account))
            case ("sign", host, *roles):
                sys.stdout.write(certificates.sign(host, roles, sys.stdin.read()))
            case ("renew", host):
                sys.stdout.write(certificates.renew(host))
            case ("accept",):
                certificates.accept(sys.stdin.read())
            case ("show",):
                print(json.dumps(certificates.describe()))
            case ("forget", host):
                print(*certificates.forget(host))
            case _:
                raise RoostError("The commands are authority, request, sign, renew, accept, show and forget.")
    except (RoostError, OSError) as error:
        sys.exit(str(error))
