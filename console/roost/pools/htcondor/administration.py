"""Orders to masters and startds, their settings and logs, and the negotiator's priorities."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from roost.pools.base import Chunk, Setting
from roost.pools.htcondor.collector import KINDS, Collector, kind_of
from roost.pools.htcondor.job_files import part_of, read_file
from roost.pools.htcondor.pacing import Recent
from roost.pools.htcondor.tools import Call
from roostd.ads import integer_of, number_of, text_of
from roostd.errors import PoolUnavailable, RoostError
from roostd.lang.classad import Ad, parse
from roostd.options import option_for

NOT_SETTABLE = (
    "This pool takes settings only from its files. Edit those and reconfigure, or let its daemons store "
    "them: ENABLE_PERSISTENT_CONFIG, PERSISTENT_CONFIG_DIR and SETTABLE_ATTRS_ADMINISTRATOR."
)
_NAME = re.compile(r"[A-Za-z_][\w.]*", re.A)
_DEFINITION = re.compile(r"^([\w.]+) (?:= ?(.*)|@=(\w+)\n((?s:.*?))\n@\3)\n((?: # .*\n?)*)", re.M)
_SETTABLE = ("master", "collector", "negotiator", "schedd", "startd")
_FAILED = re.compile(r"(?i)can't|error|fail")
_ACCOUNT = {
    "Priority": "Priority",
    "PriorityFactor": "PriorityFactor",
    "ResourcesUsed": "WeightedResourcesUsed",
    "WeightedAccumulatedUsage": "WeightedAccumulatedUsage",
}


class Administration:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._tools = collector.tools
        self._recent = Recent()

    async def settings(self, host: str) -> list[Setting]:
        return await self._recent.answer(("settings", host), lambda: self._read_settings(host))

    async def _read_settings(self, host: str) -> list[Setting]:
        """A master knows what was stored in it, too. If this host's will not say, its files do."""
        dump = ["condor_config_val", "-dump", "-verbose"]
        if host:
            asked = Call.of([*dump, "-name", await self._master(host), "-master"], f"the master on {host}")
            return parse_settings(await self._tools.text(asked))
        return parse_settings(
            await self._tools.text(Call.of([*dump, "-master"]), check=False)
        ) or parse_settings(await self._tools.text(Call.of([*dump, "-expand"])))

    async def configure(self, changes: Mapping[str, str | None], host: str) -> list[str]:
        """Each daemon stores its own. None reads them until the reconfigure, so all change at one moment."""
        orders = [_order(name, value) for name, value in changes.items()]
        daemons = [row for row in await self._collector.daemons() if row["State"] == "Running"]
        hosts = [await self._host(host)] if host else list(dict.fromkeys(str(row["Host"]) for row in daemons))
        running, problems = {row["Name"] for row in daemons}, []
        for each in hosts:
            try:
                addresses = await self._addresses(each)
                for kind in (kind for kind in _SETTABLE if f"{kind}@{each}" in running):
                    for order in orders:
                        await self._store(f"the {kind} on {each}", addresses[kind], order)
                await self.reconfigure(each)
            except RoostError as error:
                problems.append(str(error))
        if problems and len(problems) == len(hosts):
            raise RoostError(problems[0])
        return problems

    async def _store(self, daemon: str, address: str, order: Sequence[str]) -> None:
        call = Call.of(["condor_config_val", "-address", address, *order], daemon)
        await self._tools.run(call, check=False)
        if call.status and self._tools.is_barred(call):
            raise self._tools.failure(call)
        if call.status:
            raise RoostError(f"The setting was refused by {daemon}. {NOT_SETTABLE}")

    async def reconfigure(self, host: str) -> None:
        await self._order("condor_reconfig", host)

    async def restart(self, daemon: str) -> None:
        kind, host = await self._daemon(daemon)
        await self._order("condor_restart", host, "-daemon", kind, to=kind)  # a master would restart them all

    async def switch(self, daemon: str, on: bool) -> None:
        kind, host = await self._daemon(daemon)
        if kind == "master":
            raise RoostError(
                "A master that is switched off cannot be switched on from here. Name its daemons."
            )
        await self._order("condor_on" if on else "condor_off", host, "-daemon", kind)

    async def drain(self, host: str, on: bool) -> None:
        host = await self._host(host)
        slots = [slot for slot in await self._collector.standing(fresh=True) if slot.get("Machine") == host]
        if any(slot.get("Draining") for slot in slots) == on:
            return
        how = ("-graceful", "-reason", "via roost") if on else ("-cancel",)
        startd = text_of(slots[0], "Name").partition("@")[2] if slots else ""
        await self._obeyed(Call.of(["condor_drain", *how, startd or host], f"the startd on {host}"))

    async def log(self, daemon: str, offset: int, limit: int) -> Chunk:
        kind, host = await self._daemon(daemon)
        if host == await self._host(""):
            with suppress(RoostError):  # it may be closed to us, and its master still hand it over
                path = await self._tools.setting(f"{kind.upper()}_LOG")
                if (chunk := await read_file(self._tools, path, offset, limit)).size:
                    return chunk
        call = Call.of(["condor_fetchlog", await self._master(host), kind.upper()], f"the master on {host}")
        return part_of(await self._recent.answer(call.script, lambda: self._tools.run(call)), offset, limit)

    async def priorities(self) -> list[Ad]:
        return await self._recent.answer("priorities", self._read_priorities)

    async def _read_priorities(self) -> list[Ad]:
        call = Call.of(["condor_userprio", "-allusers", "-modular", "-long"], "the negotiator")
        accounts = [
            {name: parse(value) for name, value in re.findall(r"^(\w+) = (.+)", record, re.M)}
            for record in (await self._tools.text(call)).split("\n\n")
        ]
        domain = "@" + await self._tools.setting("UID_DOMAIN")
        users: list[Ad] = [
            {
                "Name": text_of(account, "Name").removesuffix(domain),
                **{name: number_of(account, source) for name, source in _ACCOUNT.items()},
                "RealPriority": number_of(account, "Priority") / (number_of(account, "PriorityFactor") or 1),
                "LastUsageTime": integer_of(account, "LastUsageTime"),
            }
            for account in accounts
            if "Name" in account and not account.get("IsAccountingGroup")
        ]
        return sorted(users, key=lambda user: (number_of(user, "Priority"), text_of(user, "Name")))

    async def set_priority_factor(self, user: str, factor: float) -> None:
        if not (math.isfinite(factor) and factor >= 1):
            raise RoostError(f"In HTCondor a priority factor is 1 or more, and {factor:g} is not.")
        account = await self._account(user)
        await self._obeyed(
            Call.of(["condor_userprio", "-setfactor", account, repr(factor)], "the negotiator")
        )
        if not any(
            math.isclose(number_of(each, "PriorityFactor"), factor, rel_tol=1e-5)
            for each in await self._of(user)
        ):
            raise RoostError("The negotiator did not take the factor. That needs ADMINISTRATOR access.")

    async def reset_usage(self, user: str) -> None:
        if not await self._of(user):
            raise RoostError(f"The pool has no usage of {user[:200]!r}. `roost userprio` lists its users.")
        account = await self._account(user)
        for order in (("-resetusage", account), ("-setprio", account, "0.5")):
            await self._obeyed(Call.of(["condor_userprio", *order], "the negotiator"))

    async def _of(self, user: str) -> list[Ad]:
        name = user.removesuffix("@" + await self._tools.setting("UID_DOMAIN"))
        return [each for each in await self.priorities() if each["Name"] == name]

    async def _account(self, user: str) -> str:
        if not re.fullmatch(r"\w[\w.@+-]*", user):
            raise RoostError(f"{user[:200]!r} is not a user's name.")
        return user if "@" in user else f"{user}@{await self._tools.setting('UID_DOMAIN')}"

    async def _order(self, tool: str, host: str, *arguments: str, to: str = "master") -> None:
        """A daemon does not answer an order, so first it is asked whether it would take one from us."""
        host = await self._host(host)
        daemon, place = f"the {to} on {host}", ["-addr", (await self._addresses(host)).get(to, "")]
        if not place[1]:
            raise RoostError(f"No {to} on {host} has reported to the collector, so it cannot be reached.")
        ping = Call.of(["condor_ping", *place, "-table", "ADMINISTRATOR"], daemon)
        if "ALLOW" not in await self._tools.text(ping, check=False):
            raise RoostError(
                f"You cannot give orders to {daemon}: it is down, or you lack ADMINISTRATOR access."
            )
        await self._obeyed(Call.of([tool, *place, *arguments], daemon))

    async def _obeyed(self, call: Call) -> None:
        try:
            await self._tools.run(call)
            if _FAILED.search(call.complaint):
                raise self._tools.failure(call)
        except PoolUnavailable as error:  # one daemon's silence is not the pool's
            raise RoostError(str(error)) from None
        finally:
            self._recent.forget()
            self._collector.changed()

    async def _daemon(self, name: str) -> tuple[str, str]:
        kind, _, host = name.lower().partition("@")
        if kind not in KINDS:
            raise RoostError(f"There is no daemon {name!r}. `roost daemon list` shows them.")
        return kind, await self._host(host)

    async def _host(self, name: str) -> str:
        """Its full name. With none, the connected host's."""
        name = name or await self._tools.setting("FULL_HOSTNAME")
        for ad in await self._collector.daemon_ads():
            host = text_of(ad, "Machine")
            if name.lower() in (host.lower(), host.lower().partition(".")[0]):
                return host
        raise RoostError(f"The pool has no host called {name}. `roost node list` shows what it has.")

    async def _master(self, host: str) -> str:
        host = await self._host(host)
        ads = await self._collector.daemon_ads()
        masters = (ad for ad in ads if (ad.get("MyType"), ad.get("Machine")) == ("DaemonMaster", host))
        return next((text_of(ad, "Name") for ad in masters), host)

    async def _addresses(self, host: str) -> dict[str, str]:
        ads = await self._collector.daemon_ads()
        return {kind_of(ad): text_of(ad, "MyAddress") for ad in ads if ad.get("Machine") == host}


def _order(name: str, value: str | None) -> list[str]:
    if not _NAME.fullmatch(name):
        raise RoostError(f"{name!r} is not a setting's name. Use letters, digits, '_' and '.'.")
    if value is None:
        return ["-unset", name]
    if "\n" in value:
        raise RoostError(f"The value of {name} must be on one line.")
    return ["-set", f"{name} = {value}"]


def parse_settings(dump: str) -> list[Setting]:
    """Of `condor_config_val -dump -verbose`, which gives a value raw or expanded, and notes the other."""
    settings = []
    for name, line, _, block, remarks in _DEFINITION.findall(dump):
        notes = dict(re.findall(r" # (\w+): ?(.*)", remarks))
        shown, source = line or block, notes.get("at", "").replace(", line ", ":")
        option = option_for(name)
        settings.append(
            Setting(
                name,
                notes.get("expanded", shown),
                notes.get("raw", shown),
                "default" if source == "<Default>" else source,
                option.help if option else "",
            )
        )
    return settings
