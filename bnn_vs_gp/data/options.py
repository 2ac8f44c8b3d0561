"""What a user can say about how data is read. A clean file needs none of it."""

import codecs
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bnn_vs_gp.validation import (
    InputError,
    Keywords,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_positive,
)

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def format_option(name: str) -> str:
    """An option's name for a message, as Python and suite files spell it and as the command."""
    return f"{name} (--{name.replace('_', '-')})"


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Users' names or values for a message: quoted, and truncated if long or many."""
    texts = [item if len(item) <= 60 else item[:60] + "…" for item in map(str, items)]
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(map(repr, texts[:max_count])) + suffix


# The options that take a list of names as one value.
NAME_LISTS = ("target", "inputs", "exclude", "categorical", "group", "missing")
# The spellings of group=False.
NO_GROUP = ("", "none", "false")


@dataclass(frozen=True, kw_only=True)
class DataOptions(Keywords):
    """How to read a table or a set of images. Names match in any letter case and spacing.

    Attributes:
        target: The column to predict, or several. The default is the last column.
        inputs: The columns to predict from. The default is all others, except names and IDs.
        exclude: Columns to leave out.
        categorical: Columns to one-hot encode as they are written, even if they hold numbers.
        classify: Whether a numeric target holds class labels. By default, integers in a column
            named like "class" or "label" do. A text target always does.
        images: Treat each row as an image: scale it to mean 0 and variance 1, and classify.
        test: A file of test rows, with or without the target. The default is to split the data.
        group: The column whose equal values keep rows on one side of the split, or "none". The
            default is any ID column that repeats.
        test_fraction: The share of rows that a split holds out for testing.
        split_seed: The seed of the split and of subsets.
        train_rows: Keep at most this many training rows, with the shares of any classes.
        test_rows: Keep at most this many test rows, with the shares of any classes.
        balance_classes: Give the classes equal shares in train_rows and test_rows.
        drop_missing: Leave out rows with a missing value, instead of refusing them.
        missing: What marks a missing value besides a blank, in place of NA, ? and the like.
        decimal: The decimal mark, "." or ",", if the file is ambiguous.
        date_order: "dmy" or "mdy", for ambiguous dates such as 01/02/2024.
        separator: The character between cells, or "tab" or "space".
        header_line: The line that holds the columns' names, from 1; or 0 if there is none.
        sheet: The name of the sheet to read from a workbook.
        encoding: The text encoding, if it is not Unicode or Windows-1252.
    """

    target: str | Sequence[str] | None = None
    inputs: str | Sequence[str] | None = None
    exclude: str | Sequence[str] | None = None
    categorical: str | Sequence[str] | None = None
    classify: bool | None = None
    images: bool = False
    test: str | Path | None = None
    group: str | Sequence[str] | Literal[False] | None = None
    test_fraction: float = 0.2
    split_seed: int = 0
    train_rows: int | None = None
    test_rows: int | None = None
    balance_classes: bool = False
    drop_missing: bool = False
    missing: str | Sequence[str] | None = None
    decimal: str | None = None
    date_order: str | None = None
    separator: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        validated: dict[str, Any] = {
            "test_fraction": validate_positive("test_fraction", self.test_fraction),
            "split_seed": validate_integer("split_seed", self.split_seed, minimum=0),
        }
        if self.test_fraction >= 1:
            raise InputError(f"test_fraction must be below 1, not {self.test_fraction}.")
        for name in NAME_LISTS:
            if (value := getattr(self, name)) is not None:
                is_list = isinstance(value, Iterable) and not isinstance(value, str)
                validated[name] = tuple(map(str, value if is_list else [value])) or None
        if self.group is True:
            raise InputError("group must be a column's name, or False or 'none'; not True.")
        if self.group is not None and ",".join(validated["group"] or ()).lower() in NO_GROUP:
            validated["group"] = False
        if self.classify is not None:
            validated["classify"] = validate_boolean("classify", self.classify)
        for name in ("images", "balance_classes", "drop_missing"):
            validated[name] = validate_boolean(name, getattr(self, name))
        for name, least in (("train_rows", 1), ("test_rows", 1), ("header_line", 0)):
            if (value := getattr(self, name)) is not None:
                validated[name] = validate_integer(name, value, minimum=least)
        if self.test is not None:
            if not isinstance(self.test, str | os.PathLike):
                raise InputError(f"test must be a file's path, not {type(self.test).__name__}.")
            validated["test"] = os.fspath(self.test)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order is not None:
            validated["date_order"] = validate_choice("date_order", self.date_order, ("dmy", "mdy"))
        if self.separator is not None:
            mark = validated["separator"] = SEPARATORS.get(self.separator, str(self.separator))
            if len(mark) != 1 or mark in '"\r\n':
                raise InputError(f"separator must be one character, tab or space; not {mark!r}.")
        if self.encoding is not None:
            try:
                validated["encoding"] = codecs.lookup(str(self.encoding)).name
            except LookupError:
                raise InputError(f"encoding {self.encoding!r} is not known.") from None
        vars(self).update(validated)
