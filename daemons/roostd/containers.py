"""Container images: which one a job names, and what a machine needs in order to run it."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from roostd.ads import flag_of, text_of
from roostd.lang.classad import Ad

NO_IMAGE = 35  # a `HoldReasonCode`
DOCKER_SCHEME = "docker://"
_APPTAINER_SCHEMES = ("oras://", "library://", "shub://")
_FILE_ENDINGS = (".sif", ".simg", ".img", ".sqsh")


class ImageKind(Enum):
    """Each with the attribute by which a machine offers to run it, which is HTCondor's."""

    DOCKER = "HasDockerURL"  # by its name, in a runtime's own store or in a registry
    FILE = "HasSIF"
    FOLDER = "HasSandboxImage"


class Image(NamedTuple):
    kind: ImageKind
    name: str  # of a Docker image, without `docker://`

    @classmethod
    def named(cls, text: str) -> Image:
        """As `container_image` names it."""
        if text.startswith(DOCKER_SCHEME):
            return cls(ImageKind.DOCKER, text.removeprefix(DOCKER_SCHEME))
        is_file = "://" in text or text.endswith(_FILE_ENDINGS)
        return cls(ImageKind.FILE if is_file else ImageKind.FOLDER, text)

    @property
    def is_pulled(self) -> bool:
        """The runtime fetches it."""
        return self.kind is ImageKind.DOCKER or self.name.startswith(_APPTAINER_SCHEMES)

    @property
    def is_well_named(self) -> bool:
        return self.kind is not ImageKind.DOCKER or bool(re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", self.name))

    def runs_on(self, machine: Ad) -> bool:
        has_docker = self.kind is ImageKind.DOCKER and machine.get("HasDocker") is True
        return has_docker or machine.get(self.kind.value) is True


def image_of(job: Ad) -> Image | None:
    if name := text_of(job, "DockerImage"):
        return Image(ImageKind.DOCKER, name.removeprefix(DOCKER_SCHEME))
    return Image.named(name) if (name := text_of(job, "ContainerImage")) else None


def travelling_image(job: Ad) -> str:
    """The path or URL of an image that goes into a sandbox as an input does, if the job has one."""
    image = image_of(job)
    if image is None or image.kind is not ImageKind.FILE or image.is_pulled:
        return ""
    stays = image.name.startswith("/cvmfs/") or not flag_of(job, "TransferContainer", default=True)
    return "" if stays and "://" not in image.name else image.name
