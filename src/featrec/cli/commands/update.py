"""`update`: bring a model file up to date without a refit."""

from pathlib import Path
from typing import Annotated

from typer import Option

import featrec
from featrec.cli.options import ModelFile, ModelOutput, Words
from featrec.cli.output import check_output
from featrec.cli.reading import FileOptions
from featrec.cli.stores import Store, store_of
from featrec.cli.terminal import say
from featrec.errors import InputError
lazy from featrec.service.store.offline import Update, carrying_erasures, record_update


def update(
    model: ModelFile,
    *,
    events: Annotated[Path | None, Option(metavar="FILE", help="New events, of known or new users and items.")] = None,
    features: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="New items, or changes to known ones.")
    ] = None,
    tags: Annotated[Path | None, Option(metavar="FILE", help="New tags.")] = None,
    user_features: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="New users' attributes, or changes to known ones'.")
    ] = None,
    retract: Annotated[Path | None, Option(metavar="FILE", help="Pairs of user,item to forget.")] = None,
    hide: Annotated[Words, Option(metavar="ITEM...", help="Never mention these items.")] = None,
    unhide: Annotated[Words, Option(metavar="ITEM...", help="Bring hidden items back.")] = None,
    merge: Annotated[Words, Option(metavar="VISITOR...", help="Give all that these did to the user of --into.")] = None,
    into: Annotated[str | None, Option(metavar="USER", help="Who the visitors of --merge turned out to be.")] = None,
    erase: Annotated[Words, Option(metavar="USER...", help="Remove these users and all that they did.")] = None,
    output: ModelOutput,
    reading: FileOptions,
    store: Store = None,
) -> None:
    """Add events and items, hide items, merge or erase users: no refit."""
    if bool(merge) != (into is not None):
        raise InputError("--merge and --into go together, as in --merge visitor-7 --into 42")
    adds = any((events, features, tags, user_features, retract))
    if not (adds or hide or unhide or merge or erase):
        flags = "--events, --features, --tags, --user-features, --retract, --merge, --hide, --unhide or --erase"
        raise InputError(f"nothing to do; give {flags}")
    paths = [events, *(features or ()), *(user_features or ()), tags, retract]
    check_output(output, *paths)

    recommender = before = featrec.load(model)
    files = reading.files(paths)
    catalogues = [files[path] for path in features or ()]
    people = [files[path] for path in user_features or ()]
    report: list[str] = []
    if adds:
        recommender = recommender.update(
            files[events], catalogues or None, files[tags], files[retract], user_features=people or None
        )
        report += recommender.report
    for visitor in merge or ():
        recommender = recommender.merge(visitor, into)
        report += recommender.report
    # Hiding and erasing come last, so that nothing else in the same command undoes them.
    changes = featrec.Recommender.unhide, featrec.Recommender.hide, featrec.Recommender.erase
    for change, names in zip(changes, (unhide, hide, erase), strict=True):
        if names:
            recommender = change(recommender, names)
            report += recommender.report
    if location := store_of(output, store):
        merges = [(visitor, str(into)) for visitor in merge or ()]
        made = Update(erase or [], files[retract], hide or [], unhide or [], merges, catalogues, people)
        recommender = record_update(made, before, recommender, output, location)
    elif erase and (location := store_of(model, None)):
        recommender = carrying_erasures(recommender, erase, model, location)
    recommender.save(output)
    say(*report, f"Saved {output}")
