"""Names of groups, animals and regions as people type them."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from celljury.core.errors import InputError

_NOT_EXCLUDED = {"", "no", "n", "false", "0", "nein", "falsch", "-", "na", "n/a", "none", "include", "keep"}
_NO_REASON = {"yes", "y", "x", "true", "1", "ja", "wahr", "exclude", "excluded"}
_LOOKALIKES = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2010": "-", "\u2011": "-", "\u200b": None})


def tidy(value: object) -> str:
    """A value as text with single spaces. Missing is empty, and 1.0 is "1"."""
    if pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def name_key(value: object) -> str:
    """What two spellings of one name have in common: case, spacing, look-alikes and `1.0` for `1` aside."""
    key = unicodedata.normalize("NFKC", tidy(value)).translate(_LOOKALIKES).casefold()
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key.removesuffix(".") or key


def labels(column: pd.Series, *, fold_case: bool = True) -> np.ndarray:
    """The column as text, each name in its most frequent spelling.

    Allele pairs such as `Aa` and `aa`, and atlas regions such as `CM` and `cm`, need `fold_case=False`.
    """
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = [tidy(value) for value in values.tolist()]
    if fold_case:
        keys = [text if _is_allele_pair(text, texts) else name_key(text) for text in texts]
        uses: Counter[tuple[str, str]] = Counter()
        for key, text, count in zip(keys, texts, np.bincount(codes).tolist(), strict=True):
            uses[key, text] += count
        spelling: dict[str, str] = {}
        for (key, text), _ in uses.most_common():
            spelling.setdefault(key, text)
        texts = [spelling[key] for key in keys]
    return np.array(texts, dtype=object)[codes]


def _is_allele_pair(text: str, texts: list[str]) -> bool:
    return len(text) == 2 and text[0].lower() == text[1].lower() and text.capitalize() in texts


def exclusion_reasons(column: pd.Series) -> np.ndarray:
    """The `exclude` column, empty wherever it says in some way that the image stays in."""
    reasons = labels(column, fold_case=False)
    reasons[pd.Series(reasons, dtype=object).str.casefold().isin(_NOT_EXCLUDED).to_numpy()] = ""
    return reasons


def is_bare_mark(reason: str) -> bool:
    """Whether an entry of `exclude` only says yes, without saying why."""
    return reason.casefold() in _NO_REASON


def flags(column: pd.Series, source: str, *, empty: bool = False) -> np.ndarray:
    """A column of yes and no, however a spreadsheet has spelt them."""
    texts = labels(column, fold_case=False)
    if unclear := {text for text in texts if text.casefold() not in _NOT_EXCLUDED | _NO_REASON}:
        raise InputError(source, f"'{column.name}' holds {listed(sorted(unclear))}.", "Write true or false.")
    return np.array([is_bare_mark(text) if text else empty for text in texts], bool)


def listed(names: Iterable[object], limit: int = 6) -> str:
    """Quoted names for a message: 'a', 'b' and 3 more."""
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    if len(quoted) > limit:
        return f"{', '.join(quoted[:limit])} and {len(quoted) - limit} more"
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
