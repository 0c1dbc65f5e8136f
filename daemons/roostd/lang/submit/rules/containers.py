"""`container_image` and `docker_image`."""

from __future__ import annotations

import os
from functools import partial

from roostd.containers import DOCKER_SCHEME, Image, ImageKind
from roostd.jobs import VANILLA
from roostd.lang.macros.table import shorten
from roostd.lang.submit.job import Job, Rule
from roostd.lang.submit.rules import paths
from roostd.lang.submit.rules.universe import has_image, universe_of


def _container_image(job: Job) -> None:
    command = "container_image"
    if not (name := job.unquoted(command)):
        return
    if job.word("docker_image"):
        raise job.error(command, "cannot be, since docker_image is set. Remove one of the two.")
    job.ad["ContainerImage"] = name
    _check(job, command, image := Image.named(name))
    if image.is_pulled:
        return
    if paths.is_url(name):
        paths.require_fetchable(job, command, name)
    elif not (name.startswith("/cvmfs/") or job.boolean("transfer_container") is False):
        _require_here(job, command, image)


def _require_here(job: Job, command: str, image: Image) -> None:
    path = paths.within(job.folder, image.name)
    if not paths.can_check(job, path) or not job.submission.is_unchecked("image", path):
        return
    if not os.path.exists(path):
        fix = "If only the machines have it, add `transfer_container = false`."
        if image.kind is ImageKind.FOLDER and Image(ImageKind.DOCKER, image.name).is_well_named:
            fix = f"For a Docker image, write {DOCKER_SCHEME}{shorten(image.name)}."
        raise job.error(command, f"{paths.absence(image.name, path)} {fix}")
    if image.kind is ImageKind.FOLDER and not os.path.isdir(path):
        raise job.error(command, "is a file, so its name must end in .sif.")


def _docker_image(job: Job) -> None:
    command = "docker_image"
    if name := job.unquoted(command).removeprefix(DOCKER_SCHEME):
        job.ad["DockerImage"] = name
        if name.endswith(".sif"):
            raise job.error(command, f"is a file. Write container_image = {shorten(name)}.")
        _check(job, command, Image(ImageKind.DOCKER, name))


def _check(job: Job, command: str, image: Image) -> None:
    if universe_of(job) != VANILLA:
        raise job.error(
            command, f"cannot be used with universe = {job.word('universe')}. Remove one of the two."
        )
    if not (image.is_well_named or paths.is_unfinished(image.name)):
        raise job.error(command, "is not the name of an image, such as debian:12 or ghcr.io/lab/tool:1.0.")


def _flag(command: str, attribute: str, job: Job) -> None:
    if (truth := job.boolean(command)) is not None:
        job.ad[attribute] = truth
        if not has_image(job):
            job.warn(command, "unused", "has no effect, as the job names no image.")


RULES: dict[str, Rule] = {
    "container_image": _container_image,
    "docker_image": _docker_image,
    "transfer_container": partial(_flag, "transfer_container", "TransferContainer"),
    "docker_override_entrypoint": partial(_flag, "docker_override_entrypoint", "DockerOverrideEntrypoint"),
}
