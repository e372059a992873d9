"""Names that occur in other entities' text, whole or in part."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from pdkgc.evidence.likeness import Space, products, unit_rows
from pdkgc.graph import Vocabulary
from pdkgc.hardware import kernel

FEATURES = (
    *(
        f"{kind} {side}"
        for kind in ("whole", "words", "early words", "in name", "ends name")
        for side in "ab"
    ),
    *("same name", "namesakes", "name length"),
)
_LONGEST_NAME = 6  # words
_READ = 1000  # characters of a description
_STEM = 5  # letters
_MOST_LIFTED = 200  # entities that one mention may lift into the shortlist


class _Words(NamedTuple):
    """All words of some texts, in order."""

    owner: np.ndarray
    place: np.ndarray
    word: np.ndarray
    stem: np.ndarray


def short_names(names: list[str]) -> pa.Array:
    """Names without their qualifiers: `Paris, TX` and `Mercury (planet)` are mentioned by one word."""
    return pc.replace_substring_regex(pa.array(names, pa.large_string()), r"(?s)(.)(\s*,\s|\s+\().*", r"\1")


def _split(names: list[str], descriptions: list[str]) -> tuple[_Words, _Words]:
    clipped = pc.utf8_slice_codeunits(pa.array(descriptions, pa.large_string()), 0, _READ)
    texts = pc.utf8_lower(pa.concat_arrays([short_names(names), clipped]))
    lists = pc.split_pattern_regex(texts, r"[^\p{L}\p{M}\p{N}]+")
    flat = pc.list_flatten(lists)
    real = pc.not_equal(flat, "")
    owner = pc.list_parent_indices(lists).filter(real).to_numpy()
    forms = flat.filter(real).dictionary_encode()
    singular = pc.replace_substring_regex(forms.dictionary, r"^(..[^s]|...+[^s])s$", r"\1")
    stems = pc.replace_substring_regex(singular, rf"^(\p{{L}}{{{_STEM}}})\p{{L}}+$", r"\1")
    word, stem = (
        x.dictionary_encode().indices.to_numpy()[forms.indices.to_numpy()] for x in (singular, stems)
    )
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    cut = np.searchsorted(owner, len(names))
    in_names = _Words(owner[:cut], place[:cut], word[:cut], stem[:cut])
    return in_names, _Words(owner[cut:] - len(names), place[cut:], word[cut:], stem[cut:])


def _phrases(words: _Words) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each length from one word up: where a phrase of that length starts, and its hash."""
    starts, hashes, found = np.arange(len(words.word)), np.zeros(len(words.word), np.int64), []
    for extra in range(_LONGEST_NAME):
        fits = np.append(words.owner, -1).take(starts + extra, mode="clip") == words.owner[starts]
        starts = starts[fits]
        hashes = hashes[fits] * 0x2545F4914F6CDD1D + words.word[starts + extra] + 1
        found.append((starts, hashes))
    return found


def _earliness(place: np.ndarray) -> np.ndarray:
    return 1 / (1 + place / 6)


def _matrix(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Of several values for one cell, the first."""
    _, first = np.unique(rows * shape[1] + columns, return_index=True)
    return sparse.csr_array((values[first].astype(np.float32), (rows[first], columns[first])), shape=shape)


def _trigrams(names: list[str]) -> sparse.csr_array:
    """Names by their runs of three bytes, the rare ones weighing most: `Acer` is close to `Aceraceae`."""
    marked = [f" {name[:60]} ".encode() for name in pc.utf8_lower(short_names(names)).to_pylist()]
    owner = np.repeat(np.arange(len(marked)), list(map(len, marked)))
    letters = np.frombuffer(b"".join(marked), np.uint8).astype(np.int64)
    whole = owner[:-2] == owner[2:]
    trigram, kinds = pd.factorize((letters[:-2] << 16 | letters[1:-1] << 8 | letters[2:])[whole])
    rarity = np.log1p(len(names) / np.bincount(trigram))
    return _matrix(owner[:-2][whole], trigram, rarity[trigram], (len(names), len(kinds)))


@kernel
def _raise(scores: np.ndarray, lifted: np.ndarray, entity: int, lift: float) -> None:
    scores[entity] += max(lift - lifted[entity], 0)
    lifted[entity] = lift


@kernel
def _lift(
    cited: Space, bearers: Space, citers: Space, entities: np.ndarray, names: np.ndarray, scores: np.ndarray
) -> None:
    lifted = np.zeros(scores.shape[1], np.float32)  # so that a mention each way counts once
    for row, entity in enumerate(entities):
        for scale in (1, 0):  # the second round clears `lifted`
            for place in range(citers.offsets[names[row]], citers.offsets[names[row] + 1]):
                _raise(scores[row], lifted, citers.columns[place], scale * (1 + citers.values[place]))
            for place in range(cited.offsets[entity], cited.offsets[entity + 1]):
                name = cited.columns[place]
                for bearer in bearers.columns[bearers.offsets[name] : bearers.offsets[name + 1]]:
                    _raise(scores[row], lifted, bearer, scale * (1 + cited.values[place]))


class Mentions:
    def __init__(self, entities: Vocabulary) -> None:
        self.entities, count = entities, len(entities)
        names, texts = _split(entities.names, entities.descriptions)
        self._length = np.bincount(names.owner, minlength=count)
        name_phrases = _phrases(names)
        name_hash = -1 - np.arange(count)  # a name with no words, or too many, matches nothing
        for length, (starts, hashes) in enumerate(name_phrases, start=1):
            whole = self._length[names.owner[starts]] == length
            name_hash[names.owner[starts[whole]]] = hashes[whole]
        self._hashes, self.name = np.unique(name_hash, return_inverse=True)
        self._namesakes = np.bincount(self.name)
        named = _matrix(np.arange(count), self.name, np.ones(count), (count, len(self._hashes)))
        self.whole = self._occurrences(texts, _phrases(texts))
        left = np.where(names.place > 0, self._length[names.owner] - names.place, 0)
        endings = [
            (starts[left[starts] == length], hashes[left[starts] == length])
            for length, (starts, hashes) in enumerate(name_phrases, start=1)
        ]
        ends_name = self._occurrences(names, endings).sign()

        shape = (count, max(names.stem.max(initial=0), texts.stem.max(initial=0)) + 1)
        early = _matrix(texts.owner, texts.stem, _earliness(texts.place), shape)
        in_name = _matrix(names.owner, names.stem, np.ones(len(names.owner)), shape)
        anywhere = early.sqrt() + in_name
        rarity = sparse.diags_array(np.log((count + 1) / (anywhere.sign().sum(axis=0) + 0.5)))
        by_space = {
            "words": anywhere @ rarity,
            "openings": early.power(3) @ rarity,
            "letters": _trigrams(entities.names),
        }
        self.spaces = {name: Space.of(unit_rows(matrix)) for name, matrix in by_space.items()}
        whole_name, name_stems = Space.of(named), Space.of(unit_rows(in_name @ rarity, power=1))
        self._pairs = [
            (Space.of(self.whole), whole_name),
            *((Space.of(matrix), name_stems) for matrix in (early.sign(), early, in_name)),
            (Space.of(ends_name), whole_name),
        ]
        cited = self.whole.maximum(ends_name)
        rare = (cited.sign().sum(axis=0) <= _MOST_LIFTED) * 1.0
        few = sparse.diags_array((self._namesakes <= _MOST_LIFTED) * 1.0)
        links = cited, few @ named.T, sparse.diags_array(rare) @ cited.T
        self._links = [Space.of(sparse.csr_array(matrix)) for matrix in links]

    def _occurrences(self, words: _Words, phrases: list[tuple[np.ndarray, np.ndarray]]) -> sparse.csr_array:
        """[entities, distinct names]: how early each name first occurs among the phrases."""
        places, names = [], []
        for starts, hashes in phrases:
            name = pc.index_in(hashes, pa.array(self._hashes)).fill_null(-1).to_numpy()
            places.append(starts[name >= 0])
            names.append(name[name >= 0])
        at, name = np.concatenate(places), np.concatenate(names)
        return _matrix(
            words.owner[at], name, _earliness(words.place[at]), (len(self.name), len(self._hashes))
        )

    def lift(self, entities: np.ndarray, scores: np.ndarray) -> None:
        """Raise, in place, the candidates that a known entity's text names, or whose text names it."""
        _lift(*self._links, entities, self.name[entities], scores)

    def features(self, entities: np.ndarray, shortlist: np.ndarray) -> np.ndarray:
        """[queries, shortlist, FEATURES]. Side a finds the candidate's name in the known entity's text."""
        columns = [
            products(*sides, entities, shortlist) for pair in self._pairs for sides in (pair, pair[::-1])
        ]
        name = self.name[shortlist]
        columns += [
            name == self.name[entities, None],
            np.log(self._namesakes[name]),
            np.log1p(self._length[shortlist]),
        ]
        return np.stack(columns, axis=-1, dtype=np.float32)

    def sentence(self, entity: int, named: int) -> str | None:
        """The sentence of an entity's description that holds another's name, if that counted as a mention."""
        if not self.whole[entity, self.name[named]]:
            return None
        description = self.entities.descriptions[entity][:_READ]
        sentences = re.split(r"(?<=[.!?])\s+", description)
        name, words = _split([self.entities.names[named]], sentences)
        starts, hashes = _phrases(words)[len(name.word) - 1]
        found = starts[hashes == _phrases(name)[len(name.word) - 1][1][0]]
        return sentences[words.owner[found[0]]] if len(found) else description
