"""The column of a table that says which site, such as a hospital, each image came from."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.tables import Table, loosely, number
from dubito.study.splits.splits import known_patient
from dubito.study.study import Study
from dubito.text import folded

_LONGEST_NAME = 100
_LATIN_ACCENTS = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")


def sites_in(table: Table, index: ImageIndex) -> dict[Path, str]:
    """A blank takes the one site that its patient has elsewhere. A file with two has none."""
    if table.column("site") is None:
        return {}
    source = table.path.resolve()
    rows = [
        (Name.written(name, source, patient=patient), folded(patient), _tidied(site))
        for _, (name, patient, site) in table.cells("file", "patient", "site")
    ]
    spelling = _spellings(site for *_, site in rows)
    matches = index.find(name for name, *_ in rows)
    of_file, of_patient = defaultdict[Path | None, set[str]](set), defaultdict[str, set[str]](set)
    for name, patient, site in rows:
        if site:
            of_file[matches[name].path].add(spelling[_key(site)])
            of_patient[patient].add(spelling[_key(site)])
    found = {}
    for name, patient, _ in rows:
        path = matches[name].path
        given = of_file[path] or (of_patient[patient] if known_patient(patient) else set())
        if path is not None and len(given) == 1:
            (found[path],) = given
    return found


def store_sites(study: Study, sites: Mapping[Path, str]) -> list[str]:
    """Returns the sites that it gave to images of the study, as the study spells them."""
    if not sites:
        return []
    given = {
        image.id: sites[image.path] for image in study.catalogue.images() if image.path in sites
    }
    kept = [site for image_id, site in study.sites.by_image().items() if image_id not in given]
    spelling = _spellings(given.values()) | _spellings(kept)
    stored = {image_id: spelling[_key(site)] for image_id, site in given.items()}
    study.sites.store(stored)
    return sorted(set(stored.values()))


def _tidied(written: str) -> str:
    """Blank for a placeholder, such as N/A."""
    spaced = " ".join((known_patient(written) or "").split())
    return "".join(c for c in spaced if unicodedata.category(c) != "Cc")[:_LONGEST_NAME]


def _key(site: str) -> str:
    """The same for "St. Mary’s" and "st marys", "Zürich" and "Zurich", and 01 and 1."""
    if (value := number(site)) is not None and value.is_integer():
        return f"{value:.0f}"
    site = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", site))
    return loosely(
        site.translate(dict.fromkeys(map(ord, "'’")) | dict.fromkeys(map(ord, ".,"), " "))
    )


def _spellings(sites: Iterable[str]) -> dict[str, str]:
    """The commonest for each key."""
    return {_key(site): site for site, _ in reversed(Counter(sites).most_common())}
