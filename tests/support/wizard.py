"""The install wizard in this process, with test hosts within its reach."""

import re
import shlex
from contextlib import asynccontextmanager

from roost.pools import catalog
from tests.support.console import Console, open_console


def tunnel(admin, *lines, **files):
    """Writes an SSH configuration that leads this very process to the hosts, by way of node1's sshd."""
    hosts = admin.hosts
    forward = hosts.beside("ssh", "-F", hosts.folder / "ssh_config", "root@node1", "-W", "%h:%p")
    admin.configure(f"ProxyCommand {shlex.join(forward)}", *lines, **files)


class Wizard(Console):
    async def at(self, step, *texts):
        await self.shows(f"▸ {step}", *texts)

    async def next(self, step, *texts):
        """Presses Next as soon as it is lit, and arrives."""
        await self.shows(re.compile(r"\^n [\w ]+ ▸"))
        await self.press("ctrl+n")
        await self.at(step, *texts)

    async def says(self, *phrases):
        """Waits for phrases that may be wrapped over the lines of a panel."""
        gap = r"(?: +| *│[^\n]*\n[^\n]*?)"
        await self.shows(*(re.compile(gap.join(map(re.escape, each.split()))) for each in phrases))

    async def name_hosts(self, hosts, user="root"):
        await self.at("Hosts")
        await self.type(f"{hosts}\t{user}")


@asynccontextmanager
async def open_wizard(size=(80, 24), **options):
    """As `roost install` opens it."""
    async with (
        catalog.open_pool(catalog.PERSONAL) as unopened,
        open_console(unopened, size, alone="install", **options) as console,
    ):
        yield Wizard(console.app, console.pilot)
