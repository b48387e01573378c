"""Labels on words, carried to the tokens that a language model reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inherited_learned.data.arrays import entries_of
from inherited_learned.errors import InputError

_NO_WORD = -1


def tokens_of_words(
    sentences: Sequence[Sequence[str]], tokenizer: Any, labels: Mapping[str, Any], piece: str
) -> tuple[list[list[int]], dict[str, list[Any]]]:
    """Each sentence's token ids, and each label with one value a token, or with its one value for the sentence."""
    if piece not in ("last", "first", "all"):
        raise InputError(f"piece must be 'last', 'first' or 'all', not {piece!r}.")
    if not getattr(tokenizer, "is_fast", False):
        raise InputError("The tokenizer must say where its tokens lie. Use AutoTokenizer.from_pretrained(name).")
    words = _checked(sentences)
    encoded = tokenizer([" ".join(each) for each in words], return_offsets_mapping=True)
    owners = [_owners(each, spans, piece) for each, spans in zip(words, encoded["offset_mapping"], strict=True)]
    carried = {}
    for name, values in labels.items():
        entries = _by_sentence(f"Label {name!r}", values, words, may_be_single=True)
        carried[name] = [_at_tokens(entry, owner) for entry, owner in zip(entries, owners, strict=True)]
    return encoded["input_ids"], carried


def control_task(sentences: Sequence[Sequence[str]], tags: Sequence[Sequence[Any]], seed: int = 0) -> list[list[Any]]:
    """Hewitt and Liang's (2019) control for a label on words: each distinct word gets one tag, drawn at random.

    A probe can score on it only by remembering words, so it shows how much of a real label's score that would give.

    Args:
        sentences: each a list of words. Words that differ in case are distinct, so lower them for an uncased model.
        tags: the real label, with one value a word. The random tags have its frequencies, and its gaps.
        seed: of the draw.

    Examples:
        >>> control = il.control_task([["a", "dog", "saw", "a", "cat"]], [["DET", "NOUN", "VERB", "DET", "NOUN"]])
        >>> control[0][0] == control[0][3]
        True
    """
    words = _checked(sentences)
    real = _by_sentence("The tags", tags, words)
    pool = [tag for each in real for tag in each if _is_tag(tag)]
    if not pool:
        raise InputError("No word has a tag, so there are none to draw from.")
    types = sorted({word for each in words for word in each})
    drawn = np.random.default_rng(seed).integers(len(pool), size=len(types))
    tag_of = {word: pool[at] for word, at in zip(types, drawn, strict=True)}
    return [
        [tag_of[word] if _is_tag(tag) else None for word, tag in zip(*sentence, strict=True)]
        for sentence in zip(words, real, strict=True)
    ]


def _is_tag(value: Any) -> bool:
    return value is not None and value == value  # NaN differs from itself


def _checked(sentences: Sequence[Sequence[str]]) -> list[list[str]]:
    found = []
    for number, sentence in enumerate(entries_of("sentences", sentences)):
        words = [] if isinstance(sentence, str) else list(sentence)
        if not words or not all(isinstance(word, str) and word.strip() for word in words):
            raise InputError(f"Sentence {number} must be a list of one or more words, as in ['It', 'ran', '.'].")
        found.append([word.strip() for word in words])
    return found


def _by_sentence(name: str, values: Any, words: Sequence[Sequence[str]], *, may_be_single: bool = False) -> list[Any]:
    entries = list(entries_of(name, values))
    if len(entries) != len(words):
        raise InputError(f"{name} has {len(entries)} entries, and there are {len(words)} sentences.")
    for number, (entry, sentence) in enumerate(zip(entries, words, strict=True)):
        count = None if _is_single(entry) else len(entry)
        if count != len(sentence) and not (may_be_single and count is None):
            raise InputError(f"{name} has {count or 1} values for sentence {number}, which has {len(sentence)} words.")
    return entries


def _is_single(entry: Any) -> bool:
    return isinstance(entry, str) or not hasattr(entry, "__len__") or getattr(entry, "ndim", 1) == 0


def _owners(words: Sequence[str], spans: Sequence[tuple[int, int]], piece: str) -> np.ndarray:
    """(tokens,): the word whose label each carries. A special token, or one of spaces alone, has none."""
    of_character = np.concatenate([[*[number] * len(word), _NO_WORD] for number, word in enumerate(words)])
    owners = np.array([of_character[start:end].max(initial=_NO_WORD) for start, end in spans])
    if piece == "all":
        return owners
    neighbours = np.append(owners[1:], _NO_WORD) if piece == "last" else np.append(_NO_WORD, owners[:-1])
    return np.where(owners != neighbours, owners, _NO_WORD)


def _at_tokens(entry: Any, owners: np.ndarray) -> Any:
    if _is_single(entry):
        return entry
    values = list(entry)
    shape = next((np.shape(value) for value in values if value is not None), ())
    gap = np.full(shape, np.nan) if shape else None
    return [gap if owner == _NO_WORD or values[owner] is None else values[owner] for owner in owners]
