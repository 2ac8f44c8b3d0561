"""Columns' names: made unique, and matched in any letter case and spacing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from bnn_vs_gp.data.options import format_list, format_option
from bnn_vs_gp.validation import InputError

NAME_SPACING = re.compile(r"[\s_]+")
CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
WORD = re.compile(r"[^\W_]+|#")
QUOTED_NAME = re.compile("'(.*)'")


def normalize_name(name: str) -> str:
    """A name without regard to letter case, spaces, underscores or Unicode form."""
    return NAME_SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def split_words(name: str) -> str:
    """A name as lower-case words: "PatientID" and "patient_id" are both "patient id"."""
    return " ".join(WORD.findall(CAMEL_CASE_BOUNDARY.sub(" ", name))).lower()


def make_unique_names(header: Sequence[str]) -> list[str]:
    """Names for all columns: "column3" for a blank, and "x (1)", "x (2)" for a repeat."""
    unquoted = (match[1] if (match := QUOTED_NAME.fullmatch(name)) else name for name in header)
    names = [" ".join(name.split()) for name in unquoted]
    names = [name or f"column{index + 1}" for index, name in enumerate(names)]
    total, occurrence_counts = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        if total[name] > 1:
            occurrence_counts[name] += 1
            names[index] = f"{name} ({occurrence_counts[name]})"
    return names


class ColumnLookup:
    """Finds columns by name: as written if possible, and otherwise by `normalize_name`."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self.names, self.source = names, source
        self.exact = {name: index for index, name in enumerate(names)}

    @cached_property
    def normalized(self) -> dict[str, int]:
        """The index of each column whose normalized name is unique."""
        keys = [normalize_name(name) for name in self.names]
        total = Counter(keys)
        return {key: index for index, key in enumerate(keys) if total[key] == 1}

    def get_index(self, name: str) -> int | None:
        """The column of this name, if there is just one."""
        return self.exact[name] if name in self.exact else self.normalized.get(normalize_name(name))

    def find_indices(self, option_name: str, requested: Sequence[str] | None) -> list[int]:
        """The columns that an option lists. "a,b" is two names, unless it is one."""
        indices = []
        for text in requested or ():
            for name in [text] if self.get_index(text) is not None else text.split(","):
                if (index := self.get_index(name)) is None:
                    raise InputError(
                        f"{format_option(option_name)} names {format_list([name])}, but the "
                        f"columns of {self.source} are {format_list(self.names, 30)}."
                    )
                indices.append(index)
        return list(dict.fromkeys(indices))
