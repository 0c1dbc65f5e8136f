"""QEMU guests in software emulation, on a network of their own that has no way out."""

import hashlib
import json
import os
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from tests.vm.switch import Switch

MAKE_IMAGE = Path(__file__).with_name("make-image")
CACHE = Path(__file__).parents[2] / ".cache" / "vm"
IMAGE = CACHE / hashlib.sha256(MAKE_IMAGE.read_bytes()).hexdigest()[:12]
PATIENCE = 600  # seconds; an emulated guest on a busy machine is very slow

_NICELY = ["nice", "-n", str(max(10 - os.nice(0), 0))]
_QEMU = [*_NICELY, "qemu-system-x86_64", "-nodefaults", "-display", "none"]
# With libraries at fixed addresses, QEMU translates each once rather than for every process.
_FOR_EMULATION = "norandmaps mitigations=off init_on_alloc=0 audit=0 no_timer_check"


def has_image():
    return (IMAGE / "disk").exists()


def until(condition, what):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting until {what}."
        time.sleep(2)
    return value


class Guest:
    def __init__(self, number, folder):
        self.name = f"node{number}"
        self.address = f"10.77.0.{number}"
        self.port = _free_port()
        self._mac = f"52:54:00:00:00:0{number}"
        self._folder = folder
        self._disk = folder / f"{self.name}.disk"
        self._console = folder / f"{self.name}.log"
        self._monitor = folder / f"{self.name}.qmp"
        self._qemu = None

    def power_on(self, *devices):
        """It has a PS/2 keyboard, and these of QEMU's devices too."""
        if not self._disk.exists():
            overlay = ["-f", "qcow2", "-F", "raw", "-b", IMAGE / "disk", self._disk]
            subprocess.run(["qemu-img", "create", "-q", *overlay], check=True)
        options = {
            "-accel": "tcg",
            "-m": "1G",
            "-kernel": IMAGE / "kernel",
            "-initrd": IMAGE / "initrd",
            "-append": f"root=/dev/vda rw console=ttyS0 systemd.hostname={self.name} {_FOR_EMULATION}",
            "-drive": f"file={self._disk},if=virtio,cache=unsafe",
            "-netdev": f"{_cable(self._folder)},id=lan",
            "-device": f"virtio-net-pci,netdev=lan,mac={self._mac},romfile=",
            "-serial": f"file:{self._console}",
            "-qmp": f"unix:{self._monitor},server=on,wait=off",
        }
        words = [word for option in options.items() for word in option]
        words += [word for device in devices for word in ("-device", device)]
        self._qemu = subprocess.Popen([*_QEMU, *words], stdin=subprocess.DEVNULL)

    def await_ssh(self):
        def answers():
            assert self._qemu.poll() is None, f"{self.name} is off. See {self._console}."
            return self.attempt("true").returncode == 0

        until(answers, f"{self.name} answers SSH (see {self._console})")

    def shut_down(self):
        self.attempt("systemctl poweroff")  # the connection may end before the command does
        self._qemu.wait(PATIENCE)

    def pull_plug(self):
        if self._qemu:
            _end(self._qemu)

    def press(self, key):
        strokes = [{"down": down, "key": {"type": "qcode", "data": key}} for down in (True, False)]
        self._send_input([{"type": "key", "data": stroke} for stroke in strokes])

    def move_mouse(self):
        self._send_input([{"type": "rel", "data": {"axis": "x", "value": 5}}])

    def _send_input(self, events):
        """They reach the guest's kernel as a hand's would, through the emulated hardware."""
        with socket.socket(socket.AF_UNIX) as monitor, monitor.makefile("rw") as stream:
            monitor.connect(str(self._monitor))
            for command, arguments in (("qmp_capabilities", {}), ("input-send-event", {"events": events})):
                print(json.dumps({"execute": command, "arguments": arguments}), file=stream, flush=True)
                answer = next(each for each in map(json.loads, stream) if {"return", "error"} & each.keys())
                assert "error" not in answer, answer

    def attempt(self, script, user="root", input=""):
        """Runs a script over SSH. Logins are slow, so they are kept; but the admin's must prove itself."""
        keep = ["-o", "ControlMaster=auto", "-o", "ControlPersist=yes", "-S", self._folder / "%r@%n"]
        argv = ["ssh", "-F", self._folder / "ssh_config", *(keep if user != "admin" else [])]
        argv += [f"{user}@{self.name}", shlex.join(["sh", "-ec", script])]
        return subprocess.run(argv, input=input, capture_output=True, text=True, timeout=PATIENCE)

    def run(self, script, user="root", input=""):
        """Likewise, but it must succeed. Returns its stdout."""
        done = self.attempt(script, user, input)
        assert done.returncode == 0, f"{user}@{self.name}: {script}\n{done.stdout}{done.stderr}"
        return done.stdout


class Network(ExitStack):
    """Two guests, powered off, and the switch between them. Their sshd is reached by ports on loopback."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.guests = [Guest(1, folder), Guest(2, folder)]
        self.ssh_config = folder / "ssh_config"

    def __enter__(self):
        if not has_image():
            subprocess.run([*_NICELY, MAKE_IMAGE, IMAGE], check=True)
        self.ssh_config.write_text(self._ssh_settings())
        self.enter_context(Switch(self.folder / "switch"))
        self._start_gateway()
        for guest in self.guests:
            self.callback(guest.pull_plug)
        return self

    def _start_gateway(self):
        """A QEMU with no machine in it, so that either guest can be off while the other is reached."""
        forwards = (f"hostfwd=tcp:127.0.0.1:{guest.port}-{guest.address}:22" for guest in self.guests)
        outside = "user,restrict=on,ipv6=off,net=10.77.0.0/24,host=10.77.0.254,dns=10.77.0.253"
        argv = [*_QEMU, "-machine", "none"]
        for number, end in enumerate([",".join([outside, *forwards]), _cable(self.folder)]):
            argv += ["-netdev", f"{end},id=end{number}"]
            argv += ["-netdev", f"hubport,id=port{number},hubid=0,netdev=end{number}"]
        self.callback(_end, subprocess.Popen(argv, stdin=subprocess.DEVNULL))

    def _ssh_settings(self):
        hosts = "".join(f"Host {guest.name}\nPort {guest.port}\n" for guest in self.guests)
        return f"""{hosts}Host *
            HostName 127.0.0.1
            IdentityFile "{IMAGE / "key"}"
            IdentitiesOnly yes
            UserKnownHostsFile "{IMAGE / "known_hosts"}"
            BatchMode yes
            ConnectTimeout 120
            ServerAliveInterval 60
        """


def _cable(folder):
    return f"stream,addr.type=unix,addr.path={folder}/switch"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _end(process):
    process.kill()
    process.wait()
