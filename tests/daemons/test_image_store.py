"""A store of images, through its requests, over a real socket."""

import asyncio
import os
import socket
import time
import zlib

import pytest

from roostd.ckpt import transfer
from roostd.ckpt.service import ImageService
from roostd.errors import RoostError
from roostd.wire.link import Link
from tests.support.cores import settings_from
from tests.support.pools import eventually

LABEL = {"queue": "q", "owner": "ana", "name": "1.0-a", "key": "k"}
MB = 1 << 20


class Depot:
    def __init__(self, folder):
        self.folder, self.links = folder, []

    async def open(self, settings=""):
        self.service = ImageService(self.folder / "store", settings_from(settings), lambda: None)
        ours, theirs = socket.socketpair()
        self.served = Link(*await asyncio.open_connection(sock=theirs), "them", self.service.requests())
        self.link = Link(*await asyncio.open_connection(sock=ours), "the store")
        self.links += [self.served, self.link]
        return self

    def files(self):
        return sorted(self.folder.glob("store/*/*/*"))

    async def put(self, data, **label):
        (self.folder / "sent").write_bytes(data)
        with open(self.folder / "sent", "rb") as file:
            size, checksum = await transfer.put(self.link, LABEL | label, file)
        return {"Size": size, "Checksum": checksum}

    async def get(self, image, **label):
        with open(self.folder / "got", "wb") as file:
            await transfer.get(self.link, LABEL | label, image, file)
        return (self.folder / "got").read_bytes()


@pytest.fixture
async def depot(tmp_path):
    depot = Depot(tmp_path)
    yield depot
    for link in depot.links:
        link.close()


async def test_an_image_comes_back_whole_even_after_a_restart(depot):
    data = os.urandom(9 * MB + 5)
    image = await (await depot.open()).put(data)
    await depot.open()
    assert await depot.get(image) == data
    assert depot.service.store.ad()["UsedBy"] == [{"Owner": "ana", "Used": len(data)}]
    assert [path.stat().st_mode & 0o777 for path in (depot.folder / "store", *depot.files())] == [
        0o700,
        0o600,
    ]


@pytest.mark.parametrize("other", [{"owner": "bob"}, {"key": "guess"}, {"queue": "r"}])
async def test_an_image_is_found_only_for_its_owner_and_with_its_key(depot, other):
    image = await (await depot.open()).put(b"secret")
    with pytest.raises(transfer.Damaged, match="gone"):
        await depot.get(image, **other)


@pytest.mark.parametrize("label", [{"owner": ".."}, {"name": "a/b"}, {"queue": ""}])
async def test_a_name_cannot_lead_out_of_the_store(depot, label):
    with pytest.raises(RoostError, match="not the name of an image"):
        await (await depot.open()).put(b"x", **label)


@pytest.mark.parametrize("rotten", [b"imago", b"im"])
async def test_damage_on_the_disk_is_found(depot, rotten):
    image = await (await depot.open()).put(b"image")
    depot.files()[0].write_bytes(rotten)
    with pytest.raises(transfer.Damaged, match="checksum"):
        await depot.get(image)


async def test_an_image_that_is_damaged_or_cut_off_on_its_way_leaves_nothing(depot):
    await depot.open()
    await depot.link.call("begin_image", label=LABEL, size=5)
    await depot.link.call("write_image", data=b"imago")
    with pytest.raises(RoostError, match="damaged on its way"):
        await depot.link.call("end_image", checksum=zlib.crc32(b"image"))
    assert [path.suffix for path in depot.files()] == [".part"]
    depot.service.link_closed(depot.served)
    await eventually(lambda: not depot.files())
    assert depot.service.store.ad()["Images"] == 0


async def test_quotas_refuse_an_image_before_it_is_sent_and_pruning_makes_room(depot):
    await depot.open("CKPT_USER_QUOTA = 3\nCKPT_MAX_SPACE = 5")
    await depot.put(bytes(2 * MB))
    with pytest.raises(RoostError, match="ana's images would pass their quota of 3 MB"):
        await depot.put(bytes(2 * MB), name="1.0-b")
    await depot.put(bytes(2 * MB), name="2.0-a", owner="bob")
    with pytest.raises(RoostError, match="room for 1 MB, and the image takes 2 MB"):
        await depot.put(bytes(2 * MB), name="3.0-a", owner="cy")
    depot.service.store.drop("q", ["1.0-a"])
    await depot.put(bytes(2 * MB), name="1.0-b")
    assert len(depot.files()) == 2


async def test_images_that_their_queue_does_not_list_go_once_they_are_old(depot):
    await depot.open()
    for queue, name in (("q", "1.0-a"), ("q", "1.0-b"), ("r", "1.0-b")):
        await depot.put(b"x", queue=queue, name=name)
    depot.service.store.keep_only("q", {"1.0-a"}, time.time())
    assert len(depot.files()) == 3
    depot.service.store.keep_only("q", {"1.0-a"}, time.time() + 4000)
    assert [(path.parts[-3], path.stem) for path in depot.files()] == [("q", "1.0-a"), ("r", "1.0-b")]


async def test_a_newer_format_is_refused_by_name(depot):
    await depot.open()
    (depot.folder / "store" / "FORMAT").write_text("2\n")
    with pytest.raises(RoostError, match="in format 2"):
        await depot.open()
