"""Command-line options made from dataclasses, so that each is defined once.

A command takes a whole group through one parameter, such as ``network_flags: NetworkGroup``. It
gets just the flags that the user gave, so that presets or a saved run can supply the rest.
"""

import dataclasses
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.studies.presets import PROBLEMS

Flags = dict[str, Any]
METAVARS = {int: "N", float: "X", str: "TEXT", Path: "FILE"}


@dataclasses.dataclass(frozen=True)
class Group:
    """The fields of the dataclass ``options_type``, as options under the heading ``title``."""

    options_type: type
    title: str
    exclude: Collection[str] = ()
    show_defaults: bool = True

    def build_parameters(self) -> list[inspect.Parameter]:
        """Return a Typer parameter for each field, which is None unless the user gives it."""
        annotations = typing.get_type_hints(self.options_type)
        docs = _parse_attribute_docs(self.options_type)
        defaults = {field.name: field.default for field in dataclasses.fields(self.options_type)}
        # The docstrings give the order, so that a class's own fields come before its base's.
        names = [name for name in docs | defaults if name in defaults]
        return [
            self._build_parameter(name, annotations[name], defaults[name], docs.get(name, ""))
            for name in names
            if name not in self.exclude
        ]

    def _build_parameter(
        self, name: str, annotation: Any, default: Any, doc: str
    ) -> inspect.Parameter:
        value_type, parser_settings = _get_parser_settings(annotation)
        flag = "--" + name.replace("_", "-")
        if default is True:
            flag, default = f"{flag}/--no-{flag[2:]}", "on"
        elif value_type is bool and default is None:
            flag = f"{flag}/--no-{flag[2:]}"
        if self.show_defaults and default is not None and default is not False:
            doc += f" Default: {default}."
        option = typer.Option(
            flag, help=doc, show_default=False, rich_help_panel=self.title, **parser_settings
        )
        return inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[value_type, option],
        )


def _parse_attribute_docs(options_type: type) -> dict[str, str]:
    """Return the entries under ``Attributes:`` in the docstrings of a class and its bases."""
    text = "\n".join(inspect.getdoc(base) or "" for base in options_type.__mro__)
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", text, flags=re.MULTILINE)
    return {name: re.sub(r'"?`+"?', "", " ".join(doc.split())) for name, doc in entries}


def _get_parser_settings(annotation: Any) -> tuple[Any, dict[str, Any]]:
    """Return the type that Typer should parse for a field's type, and the option's settings."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    member_types = typing.get_args(annotation) if is_union else (annotation,)
    item_types = [
        typing.get_args(t)[0] for t in member_types if typing.get_origin(t) in (Sequence, tuple)
    ]
    if item_types and item_types[0] in (int, float):
        parser = create_list_parser(item_types[0], allow_scalar=item_types[0] in member_types)
        return Any, {"parser": parser, "metavar": f"{METAVARS[item_types[0]]}[,...]"}
    value_type = next((t for t in (bool, Path, str, float, int) if t in member_types), str)
    return list[str] if item_types else value_type, {"metavar": METAVARS.get(value_type)}


def create_list_parser(value_type: type, *, allow_scalar: bool = False) -> Callable[[str], Any]:
    """Return a parser of ``5,20,100`` into a tuple. With ``allow_scalar``, ``5`` stays a number."""

    def parse_list(text: str) -> Any:
        try:
            values = tuple(value_type(part) for part in text.split(","))
        except ValueError:
            noun = "integers" if value_type is int else "numbers"
            raise typer.BadParameter(f"expected {noun} separated by commas, not {text!r}") from None
        return values[0] if allow_scalar and len(values) == 1 else values

    return parse_list


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the options of each group that ``command`` takes, in place of the group."""
    parameters, members = [], {}
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        group = getattr(parameter.annotation, "__metadata__", [None])[0]
        if isinstance(group, Group):
            parameters += (expanded := group.build_parameters())
            members[name] = [member.name for member in expanded]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def call_command(**values: Any) -> None:
        groups = {
            group: {name: value for name in names if (value := values.pop(name)) is not None}
            for group, names in members.items()
        }
        command(**values, **groups)

    call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return call_command


Source = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A table (CSV, TSV, xlsx, Parquet), images (IDX, npz, a directory, mnist, cifar10), "
        f"or one of the paper's problems: {', '.join(PROBLEMS)}.",
        show_default=False,
    ),
]
NetworkGroup = Annotated[Flags, Group(Network, "Network")]
DataGroup = Annotated[Flags, Group(DataOptions, "Data")]
CompareGroup = Annotated[Flags, Group(Options, "Comparison")]
