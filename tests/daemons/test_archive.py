"""The file that an image is."""

import os
import random
import stat

import pytest

from roostd.ckpt import archive
from roostd.ckpt.archive import Damaged, Header

HEADER = Header(archive.SELF_MADE, "any", 1.5, ["sim", "é"], {"step": 3})


def pack(image, folder, names=None):
    with image.open("wb") as file:
        writer = archive.Writer(file, HEADER)
        writer.add("sandbox", str(folder), names)
        writer.finish()
    return str(image)


def listing(folder):
    def facts(path):
        found = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return found.st_mode, found.st_mtime_ns, content

    return {str(path.relative_to(folder)): facts(path) for path in folder.rglob("*")}


@pytest.fixture
def folders(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    (source / "deep/er").mkdir(parents=True)
    target.mkdir()
    (source / "deep/er/noise").write_bytes(random.Random(1).randbytes(3000))
    (source / "text").write_text("line\n" * 1000)
    return source, target


def test_every_kind_of_file_comes_back_as_it_was(tmp_path, folders):
    source, target = folders
    (source / os.fsdecode(b"odd \xff\nname")).touch(0o400)
    (source / "link").symlink_to("/no/where")
    os.link(source / "text", source / "twin")
    os.mkfifo(source / "fifo")
    with (source / "sparse").open("wb") as file:
        file.seek(30 << 20)
        file.write(b"end" * 500_000)
    image = pack(tmp_path / "image", source)

    assert archive.unpack(image, {"sandbox": str(target)}) == HEADER == archive.read_header(image)
    assert listing(target) == listing(source)
    assert (target / "twin").samefile(target / "text")
    assert stat.S_ISFIFO((target / "fifo").lstat().st_mode)
    assert os.path.getsize(image) < 50_000


def test_named_files_come_with_their_folders_and_take_the_place_of_links(tmp_path, folders):
    source, target = folders
    (outside := tmp_path / "outside").mkdir()
    (target / "deep").symlink_to(outside)
    archive.unpack(
        pack(tmp_path / "image", source, ["deep/er/noise", "./deep/er/"]), {"sandbox": str(target)}
    )
    assert (sorted(listing(target)), listing(outside)) == (["deep", "deep/er", "deep/er/noise"], {})


def test_any_changed_byte_and_any_cut_is_found(tmp_path, folders):
    image = tmp_path / "image"
    pack(image, folders[0])
    whole = image.read_bytes()
    for at in random.Random(2).sample(range(len(whole)), 150):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            image.write_bytes(damaged)
            with pytest.raises(Damaged):
                archive.unpack(str(image), {"sandbox": str(folders[1])})


def test_a_newer_format_is_refused_by_name(tmp_path):
    (image := tmp_path / "image").write_bytes(archive.MAGIC + b"\0\2")
    with pytest.raises(Damaged, match="format 2, and this release of Roost reads format 1"):
        archive.read_header(str(image))


def test_a_name_that_leads_out_of_its_folder_is_refused(tmp_path, folders):
    source, target = folders
    image = pack(tmp_path / "image", source / "deep", ["../text"])
    with pytest.raises(Damaged, match="outside its folder"):
        archive.unpack(image, {"sandbox": str(target)})
    assert not (tmp_path / "text").exists()
