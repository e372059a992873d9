"""Small rules about text: one spelling for an id, a name for an id, and the language of a sample."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

IRI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|urn:|mailto:")
_PREFIX = re.compile(r"^[a-z]+:(?=[A-Za-z])")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LOWER_CAMEL = re.compile(r"[a-z]{2,}([A-Z][a-z]+)+")
_LOOKS_PLAIN = re.compile("\r\n?|[\u00a0\u202f]")
_WORD = re.compile(r"[^\W\d_]+")

_ENGLISH_WORD = re.compile("the|of|and|to|is|that|with|for|by|from|or|which|are|has|at|its|it")
# Common in German, French, Spanish, Italian, Portuguese, Dutch, Polish or the Nordic languages.
_OTHER_WORD = re.compile(
    "der|die|das|und|ist|ein|eine|von|mit|für|im|zu|des|den|le|les|et|est|une|un|du|dans|pour|qui|sur|"
    "el|los|las|es|una|por|con|que|del|il|di|che|della|è|em|uma|não|het|een|voor|zijn|och|är|att|"
    "og|er|til|på|av|się|jest|na|oraz|ja"
)


def clean(text: str) -> str:
    """One spelling for strings that look the same: no outer spaces, composed accents, plain spaces."""
    return unicodedata.normalize("NFC", _LOOKS_PLAIN.sub(_plain, text.strip()))


def _plain(match: re.Match[str]) -> str:
    return "\n" if match[0][0] == "\r" else " "


def look_alikes(identifiers: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs that differ only in case, spacing, width, apostrophes or a final full stop."""
    first_seen: dict[str, str] = {}
    pairs = []
    for identifier in identifiers:
        rough = fold(unicodedata.normalize("NFKC", identifier)).replace("\u2019", "'").rstrip(".")
        if first_seen.setdefault(rough, identifier) != identifier:
            pairs.append((first_seen[rough], identifier))
    return pairs


def fold(name: str) -> str:
    """What is left of a name without case, spaces and underscores: `subClassOf` is "sub class of"."""
    return name.casefold().replace("_", "").replace(" ", "")


def name_from_id(identifier: str) -> str:
    """`has_part` gives "has part", and `https://schema.org/birthPlace` gives "birth place"."""
    name = _PREFIX.sub("", identifier)
    if IRI.match(name):
        name = unquote(re.split("[/#]", name.rstrip("/#"))[-1])
    if not name.islower():
        spaced = _CAMEL_HUMP.sub(" ", name)
        name = spaced.lower() if _LOWER_CAMEL.fullmatch(name) else spaced
    return " ".join(name.replace("_", " ").replace("/", " ").split()) or identifier


def is_english(texts: Iterable[str]) -> bool:
    """False if a fifth of the letters are not Latin, or other languages' function words outnumber English's.

    Only lower-case words count, and they must be one word in fifty: names such as "Los Angeles" or
    "Côte d'Ivoire" do not make a graph Spanish or French.
    """
    words = _WORD.findall(" ".join(texts))
    letters = "".join(words)
    not_latin = sum("\u0370" <= letter < "\u1e00" or letter >= "\u1f00" for letter in letters)
    english, other = (sum(map(bool, map(kind.fullmatch, words))) for kind in (_ENGLISH_WORD, _OTHER_WORD))
    return not_latin <= len(letters) / 5 and other <= max(english, len(words) / 50)
