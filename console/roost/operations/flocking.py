"""Making two pools friends, and seeing what comes of it. The trust is kept in each pool's settings."""

from __future__ import annotations

from collections import Counter
from contextlib import aclosing
from typing import NamedTuple

from roost.pools.base import Capability, Pool
from roostd.ads import integer_of, text_of
from roostd.errors import RoostError
from roostd.flocking import pool_of
from roostd.friends import FRIEND_NAME
from roostd.lang.classad import Ad
from roostd.query import Query, Table

_LISTS = ("FLOCK_TO", "FLOCK_FROM")
_OF_A_FRIEND = ("FLOCK_AUTHORITY", "FLOCK_HOST", "FLOCK_PORT")


class Side:
    """One pool's settings."""

    def __init__(self, pool: Pool, settings: dict[str, str]) -> None:
        self.pool, self._settings = pool, settings

    @classmethod
    async def of(cls, pool: Pool) -> Side:
        if Capability.FLOCK in pool.missing:
            raise pool.unable(Capability.FLOCK)
        return cls(pool, {setting.name.upper(): setting.value for setting in await pool.settings()})

    def get(self, name: str) -> str:
        return self._settings.get(name.upper(), "")

    def listed(self, name: str) -> list[str]:
        return self.get(name).replace(",", " ").split()

    @property
    def friends(self) -> list[str]:
        return list(dict.fromkeys(name for each in _LISTS for name in self.listed(each)))

    def name_for(self, other: Side, chosen: str, option: str) -> str:
        """What this pool calls the other: a name that it has already, or else the other's own."""
        authority = other.get("POOL_AUTHORITY")
        known = next((name for name in self.friends if self.get(f"{name}.FLOCK_AUTHORITY") == authority), "")
        if known and chosen not in ("", known):
            raise RoostError(f"{self.pool.name} knows that pool as {known} already. Remove it to rename it.")
        name = known or chosen or other.get("POOL_NAME")
        if not FRIEND_NAME.fullmatch(name):
            raise RoostError(f"{name!r} cannot name a friendly pool. Choose a plain word with {option}.")
        if not known and name.lower() in map(str.lower, self.friends):
            raise RoostError(
                f"{self.pool.name} has another friend called {name}. Choose a name with {option}, or if that "
                f"pool was installed anew, run `roost flock remove {name}` first."
            )
        return name

    def trusting(self, other: Side, name: str, lists: list[str]) -> dict[str, str | None]:
        changes: dict[str, str | None] = {f"{name}.FLOCK_AUTHORITY": other.get("POOL_AUTHORITY")}
        changes |= {
            f"{name}.FLOCK_HOST": other.get("CONDOR_HOST"),
            f"{name}.FLOCK_PORT": other.get("COLLECTOR_PORT"),
        }
        return changes | {each: ", ".join(dict.fromkeys([*self.listed(each), name])) for each in lists}


class Friendship(NamedTuple):
    ours: str  # what the other pool calls this one
    theirs: str
    problems: list[str]  # hosts that have not taken the settings yet


async def befriend(
    home: Pool, other: Pool, both: bool = False, name: str = "", known_as: str = ""
) -> Friendship:
    """Lets the jobs of `home` run in `other`. It can be repeated, and changes only what is missing."""
    here, there = await Side.of(home), await Side.of(other)
    for side in (here, there):
        if not side.get("POOL_AUTHORITY"):
            raise RoostError(
                f"{side.pool.name} is a personal pool. Only pools that were installed can flock."
            )
    if here.get("POOL_AUTHORITY") == there.get("POOL_AUTHORITY"):
        raise RoostError(f"{home.name} and {other.name} are the same pool.")
    theirs, ours = here.name_for(there, name, "--name"), there.name_for(here, known_as, "--as")
    back = list(_LISTS) if both else []
    hosting = there.trusting(here, ours, back or ["FLOCK_FROM"])
    problems = await other.configure_all(hosting)
    try:
        problems += await home.configure_all(here.trusting(there, theirs, back or ["FLOCK_TO"]))
    except RoostError:
        await other.configure_all({setting: there.get(setting) or None for setting in hosting})
        raise
    return Friendship(ours, theirs, problems)


async def part_from(pool: Pool, name: str) -> list[str]:
    """Either pool can end it alone."""
    side = await Side.of(pool)
    if name not in side.friends:
        known = f"Its friends are: {', '.join(side.friends)}." if side.friends else "It has none."
        raise RoostError(f"This pool has no friend called {name!r}. {known}")
    changes: dict[str, str | None] = {f"{name}.{setting}": None for setting in _OF_A_FRIEND}
    changes |= {each: ", ".join(n for n in side.listed(each) if n != name) for each in _LISTS}
    return await pool.configure_all(changes)


async def friends(pool: Pool) -> list[Ad]:
    """`docs/flocking.md` lists the attributes."""
    side = await Side.of(pool)
    if not side.friends:
        return []
    links = {text_of(row, "Name"): row for row in await pool.flocks()}
    away, guests = Counter[str](), Counter[str]()
    abroad = Query(constraint="RemotePool =!= undefined", attrs=("RemotePool",))
    async with aclosing(pool.scan(Table.JOBS, abroad)) as batches:
        async for jobs in batches:
            away.update(text_of(job, "RemotePool") for job in jobs)
    claimed = Query(constraint="RemoteOwner =!= undefined", attrs=("RemoteOwner", "Cpus"))
    for slot in (await pool.query(Table.SLOTS, claimed)).rows:
        guests[pool_of(text_of(slot, "RemoteOwner"))] += integer_of(slot, "Cpus")
    return [
        {
            "Name": name,
            "Address": side.get(f"{name}.FLOCK_HOST"),
            "FlockTo": name in side.listed("FLOCK_TO"),
            "FlockFrom": name in side.listed("FLOCK_FROM"),
            "JobsRunningThere": away[name],
            "GuestCpus": guests[name],
            **links.get(name, {}),
        }
        for name in side.friends
    ]


def direction(friend: Ad) -> str:
    return {(True, True): "both ways", (True, False): "ours run there", (False, True): "theirs run here"}[
        bool(friend["FlockTo"]), bool(friend["FlockFrom"])
    ]


def link_text(friend: Ad) -> str:
    """Only the pool that sends jobs keeps a link."""
    return "connected" if friend.get("Connected") else text_of(friend, "Problem")
