"""Rebuild the example graph's facts and entities from the npm package world-countries.

    npm pack world-countries@5.1.0 && tar xzf world-countries-5.1.0.tgz
    python scripts/tabulate_example.py package/countries.json

Descriptions are not in that package: they are kept from the entities.csv that is being replaced.
"""

import csv
import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parents[1] / "src" / "pdkgc" / "example"

# One name for what the source spells in several ways, and a full name for what it abbreviates.
COUNTRIES = {"Micronesia": "Federated States of Micronesia"}
LANGUAGES = {
    "Austro-Bavarian German": "German",
    "Swiss German": "German",
    "Moldavian": "Romanian",
    "Norwegian Bokmål": "Norwegian",
    "Norwegian Nynorsk": "Norwegian",
    "Persian (Farsi)": "Persian",
    "Southern Sotho": "Sotho",
    "Nauru": "Nauruan",
}
CURRENCIES = {
    "DKK": "Danish krone",
    "GBP": "Pound sterling",
    "GEL": "Georgian lari",
    "GMD": "Gambian dalasi",
    "MKD": "Macedonian denar",
    "NOK": "Norwegian krone",
}
WITHDRAWN_CURRENCIES = {"CUC", "ZWB"}
# Without a permanent population, a language, a currency and a capital mean little.
UNINHABITED = {"ATA", "ATF", "BVT", "HMD", "IOT", "SGS", "UMI"}


class Entity(NamedTuple):
    type: str
    name: str
    qualifier: str = ""

    @property
    def id(self) -> str:
        words = f"{self.name} {self.qualifier}".replace("đ", "d").replace("ł", "l").replace("'", "")
        plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode().lower()
        return f"{self.type}/{'_'.join(re.findall('[a-z]+', plain))}"


def country_of(record: dict[str, Any]) -> Entity:
    name = record["name"]["common"]
    return Entity("country", COUNTRIES.get(name, name))


def tabulate(records: list[dict[str, Any]]) -> Iterator[tuple[Entity, str, Entity]]:
    by_code = {record["cca3"]: record for record in records}
    capitals = [name for record in records for name in record["capital"]]
    for code, record in by_code.items():
        if code in UNINHABITED:
            continue
        country = country_of(record)
        subregion, region = Entity("region", record["subregion"]), Entity("continent", record["region"])
        yield country, "region", subregion
        yield country, "continent", region
        yield subregion, "part_of", region
        for name in record["capital"]:
            yield country, "capital", Entity("city", name, country.name if capitals.count(name) > 1 else "")
        for name in record["languages"].values():
            yield country, "language", Entity("language", LANGUAGES.get(name, name))
        for symbol in set(record["currencies"]) - WITHDRAWN_CURRENCIES:
            name = CURRENCIES.get(symbol, record["currencies"][symbol]["name"])
            yield country, "currency", Entity("currency", name)
        for other in record["borders"]:
            if code in by_code[other]["borders"]:  # the one unreturned border, Sri Lanka's, is at sea
                yield country, "borders", country_of(by_code[other])


def write(name: str, header: list[str], rows: Iterable[tuple[str, ...]]) -> None:
    with (FOLDER / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *sorted(rows)])


def main(source: str) -> None:
    facts = set(tabulate(json.loads(Path(source).read_text(encoding="utf-8"))))
    entities = {entity for head, _, tail in facts for entity in (head, tail)}
    with (FOLDER / "entities.csv").open(encoding="utf-8", newline="") as file:
        descriptions = {row["id"]: row["description"] for row in csv.DictReader(file)}
    write("facts.csv", ["head", "relation", "tail"], [(h.id, r, t.id) for h, r, t in facts])
    write(
        "entities.csv",
        ["id", "name", "description", "type"],
        [(entity.id, entity.name, descriptions.get(entity.id, ""), entity.type) for entity in entities],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
