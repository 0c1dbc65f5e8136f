"""What a JVM or a container image adds to a job's story."""

from __future__ import annotations

from collections.abc import Sequence

from roost.why.words import clipped
from roostd.ads import text_of
from roostd.containers import Image, ImageKind
from roostd.lang.classad import Ad

_NOT_FOUND = "Check the class's name, and that jar_files or transfer_input_files brings it."
_EXCEPTIONS = {
    "java.lang.ClassNotFoundException": _NOT_FOUND,
    "java.lang.NoClassDefFoundError": _NOT_FOUND,
    "java.lang.OutOfMemoryError": "The JVM's heap follows request_memory, so raise that.",
    "java.lang.UnsupportedClassVersionError": (
        "It was compiled for a newer Java than that machine's. Compile with `javac --release N`, "
        "or add `requirements = JavaMajorVersion >= N`."
    ),
}


def about_exception(job: Ad) -> list[str]:
    if not (name := text_of(job, "ExceptionName")):
        return []
    said = clipped(": ".join(filter(None, (name, text_of(job, "ExceptionMessage")))), 400)
    return [f"The JVM works, and the program ended with {said}", *filter(None, [_EXCEPTIONS.get(name)])]


def no_jvm(offers: Sequence[Ad], which: str) -> str:
    if _are_still_trying(offers):
        return "has universe = java, and the machines are still trying their JVMs"
    return f"has universe = java, and no machine{which} has a working JVM{_said(offers, 'JavaProblem')}"


def no_runtime(image: Image, offers: Sequence[Ad], which: str) -> str:
    if _are_still_trying(offers):
        return "needs a container, and the machines are still trying their runtimes"
    lacks = f"needs a container, and no machine{which} has {runtimes_for(image)}"
    return lacks + _said(offers, "ContainerProblem")


def runtimes_for(image: Image) -> str:
    return "Podman, Docker or Apptainer" if image.kind is ImageKind.DOCKER else "Apptainer or Singularity"


def _are_still_trying(offers: Sequence[Ad]) -> bool:
    """Each of Roost's machines says yes or no, once it knows."""
    return all("RoostVersion" in offer and "HasContainer" not in offer for offer in offers)


def _said(offers: Sequence[Ad], attribute: str) -> str:
    """A program that is broken is more of a lead than one that was never there."""
    problems = [(problem, offer) for offer in offers if (problem := text_of(offer, attribute))]
    if not problems:
        return ""
    problem, offer = min(problems, key=lambda each: each[0].endswith(("installed", "empty")))
    return f"; {clipped(text_of(offer, 'Machine'))} says: {clipped(problem, 300)}"
