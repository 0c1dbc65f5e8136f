"""What the ads in daemons' reports must have at the least, for those who keep them to rely on."""

from __future__ import annotations

from typing import Any, NewType, TypedDict

from roostd.lang.classad import Ad

Name = NewType("Name", str)  # text that a database can hold, unlike a file's name, which may be any bytes


class Slot(TypedDict):
    Name: Name
    State: Name
    Activity: Name


class Machine(Slot):
    Machine: Name


class ClaimedSlot(Slot):
    RemoteOwner: str


class MachineReport(TypedDict):
    ad: Machine
    claims: list[ClaimedSlot]
    answered: list[str]
    interval: float
    job_attributes: list[str]


class Running(TypedDict):
    claim: str
    slot: Ad
    run: str
    suspended: bool


class Attachment(TypedDict):
    running: list[Running]


class Group(TypedDict):
    idle: int
    order: list[int]


class QueueReport(TypedDict):
    groups: dict[str, Group | None]


class Daemon(TypedDict):
    Name: str


class HostReport(TypedDict):
    daemons: list[Daemon]


class ImageServer(TypedDict):
    Domain: str
    Free: int


class ImageServerReport(TypedDict):
    ad: ImageServer


REPORTS: dict[str, Any] = {
    "report_machine": MachineReport,
    "report_queue": QueueReport,
    "report_host": HostReport,
    "report_image_server": ImageServerReport,
    "attach": Attachment,
}
