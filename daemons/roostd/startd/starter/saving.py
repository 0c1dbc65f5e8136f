"""What the runs of both kinds of checkpointing job share: images, on their way to and from the startd."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from roostd.ads import integer_of, text_of
from roostd.ckpt import archive
from roostd.ckpt.images import Kind
from roostd.errors import RoostError
from roostd.startd.starter.full_disk import blame_a_full_disk
from roostd.startd.starter.run import Run
from roostd.wire.framing import Message
from roostd.wire.runs import Result, unresumed

_IMAGE = "image"  # in the starter's folder, where the startd reads or fills it


class Unresumed(Exception):
    """The schedd decides whether to try this image again."""

    def __init__(self, error: Exception) -> None:
        self.result = unresumed(_in_words(error), damaged=isinstance(error, archive.Damaged))


class SavingRun(Run):
    KIND: ClassVar[Kind]

    def __init__(self, *place: Any, resumes: bool, **orders: Any) -> None:
        super().__init__(*place, **orders)
        self._resumes = resumes
        self._image = os.path.join(self._folder, _IMAGE)
        self._is_wanted = False  # a checkpoint has been ordered
        self._may_save = True

    def to_its_end(self) -> Result:
        try:
            return super().to_its_end()
        except Unresumed as failure:
            return failure.result

    def _take(self, message: Message) -> None:
        if message.get("_op") == "checkpoint":
            self._is_wanted = True
        else:
            super()._take(message)

    def _clear_away(self) -> None:
        super()._clear_away()
        self._drop_image()

    @contextmanager
    def _resuming(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RoostError) as error:
            blame_a_full_disk(self._folder)  # and not the image, which would be dropped in the end
            raise Unresumed(error) from None

    def _unpack(self, sections: Mapping[str, str]) -> dict[str, Any]:
        """Fetches the job's image, and returns its notes."""
        os.close(os.open(self._image, os.O_CREAT | os.O_EXCL, 0o600))
        self._call("fetch_image", name=_IMAGE)
        notes = archive.unpack(self._image, sections, self._glance).notes
        self._drop_image()
        return notes

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """A failure is reported, and the job goes on."""
        try:
            yield
        except (OSError, RoostError) as error:
            self._failed(_in_words(error))
        else:
            self._attributes.pop("LastCheckpointError", None)
        finally:
            self._drop_image()

    def _failed(self, reason: str) -> None:
        self._attributes["LastCheckpointError"] = reason
        self._attributes["NumCkptFailures"] = integer_of(self._attributes, "NumCkptFailures") + 1
        self._report(transferring=False)

    @contextmanager
    def _new_image(self, notes: dict[str, Any], taken: float) -> Iterator[archive.Writer]:
        """It is stored when the block ends."""
        header = archive.Header(self.KIND, "", taken, [text_of(self._job, "Cmd")], notes)
        with open(os.open(self._image, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield archive.Writer(file, header, self._glance)
        self._store(_IMAGE, taken)

    def _store(self, name: str, taken: float | None = None) -> None:
        self._report(transferring=False)  # so that the schedd knows when the run began
        self._call("store_image", name=name, kind=self.KIND, taken=taken or time.time())

    def _drop_image(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._image)

    def _glance(self) -> None:
        self._turn(patience=0)


def _in_words(error: Exception) -> str:
    if isinstance(error, OSError):
        return (
            f"{os.path.basename(error.filename)}: {error.strerror}" if error.filename else str(error.strerror)
        )
    return str(error)
