"""Expands submit files with no pool, as a dry run does."""

from roostd.lang import classad
from roostd.lang.arguments import split_arguments, split_environment


def job_ads(description, **options):
    expansion = description.expand(1, **options)
    ads = []
    for number, own in enumerate(expansion.jobs):
        ad = classad.to_json({**expansion.shared, "ProcId": number, **own})
        ads.append(
            ad | {"Argv": split_arguments(ad["Arguments"]), "Environ": split_environment(ad["Environment"])}
        )
    return ads
