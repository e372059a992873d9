"""The text that the language model reads for a query (equation 1)."""

from functools import cached_property

from pdkgc.graph import Vocabulary
from pdkgc.text.language_model import LanguageModel

_FEWEST_ENTITY_TOKENS = 8
_MOST_RELATION_TOKENS = 256  # only so that no text overruns the model's positions


class HardPrompts:
    """`[CLS] entity [SEP] relation [SEP] [MASK] [SEP]`: the mask is always the last token but one."""

    def __init__(self, lm: LanguageModel, entities: Vocabulary, relations: Vocabulary, limit: int) -> None:
        self.lm, self.entities, self.relations, self.limit = lm, entities, relations, limit

    @cached_property
    def _entity_texts(self) -> list[str]:
        return self.entities.texts()

    @cached_property
    def _relation_tokens(self) -> list[list[int]]:
        texts = [text for name in self.relations.names for text in (name, f"reverse: {name}")]
        return self.lm.tokenize(texts, _MOST_RELATION_TOKENS)

    def __call__(self, entities: list[int], relations: list[int] | None) -> list[list[int]]:
        """Token ids of each query; without relations, of its entity alone."""
        opening, separator, mask = self.lm.markers
        texts = self.lm.tokenize([self._entity_texts[entity] for entity in entities], self.limit)
        prompts = []
        for row, text in enumerate(texts):
            relation = [*self._relation_tokens[relations[row]], separator] if relations else []
            ending = [separator, *relation, mask, separator]
            room = max(self.limit - len(opening) - len(ending), _FEWEST_ENTITY_TOKENS)
            prompts.append([*opening, *text[:room], *ending])
        return prompts
