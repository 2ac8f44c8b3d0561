"""Write docs/api.md from the docstrings of the public names: ``python docs/make_api.py``."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import griffe

PAGE = Path(__file__).with_name("api.md")
# The page's sections in order, each with the prefixes of its names' paths. The longest applies.
SECTIONS = {
    "Data": ["data"],
    "Networks, kernels and priors": ["models"],
    "The GP alone": ["inference.gp", "studies.gp"],
    "Studies of the prior": ["metrics.mmd", "studies.prior"],
    "Width studies and suites": ["studies.width", "suites"],
    "Comparisons and results": ["inference", "loading", "results", "studies"],
    "The papers": ["studies.lee", "studies.paper"],
    "Writing a method": ["data.scaler", "inference.method", "models.likelihoods", "models.model"],
    "Everything else": [""],
}
# Their members serve the package itself.
INTERNAL_BASES = ["Keywords"]
HEADERS = {
    "parameters": ["Argument", "Meaning"],
    "raises": ["Raises", "When"],
    "warns": ["Warns", "When"],
}


def build_reference() -> str:
    """Return the page. The source is read and not imported, so every Python gives the same text."""
    root = Path(__file__).parents[1]
    package = griffe.load("bnn_vs_gp", search_paths=[root], docstring_parser="google")
    exports = [
        member.final_target
        for member in package.members.values()
        if member.is_alias and member.target_path.startswith("bnn_vs_gp.")
    ]
    sections: dict[str, list[griffe.Object]] = {title: [] for title in SECTIONS}
    for export in sorted(exports, key=lambda export: export.name.lower()):
        sections[_find_section(export)].append(export)

    index_rows = (
        [title, ", ".join(map(_format_link, members))] for title, members in sections.items()
    )
    blocks = [
        "# API reference",
        "Every name here is `bg.NAME` after `import bnn_vs_gp as bg`. This page is made from the\n"
        "docstrings by `python docs/make_api.py`.",
        _format_table(["Topic", "Names"], index_rows),
    ]
    for title, members in sections.items():
        blocks.append(f"## {title}")
        for member in members:
            blocks.append(f"### {member.name}")
            blocks += (
                _format_class(member, exports) if member.is_class else _format_function(member)
            )
    return "\n\n".join(blocks) + "\n"


def _find_section(member: griffe.Object) -> str:
    path = member.path.removeprefix("bnn_vs_gp.")
    titles = {prefix: title for title, prefixes in SECTIONS.items() for prefix in prefixes}
    return titles[max(filter(path.startswith, titles), key=len)]


def _format_link(member: griffe.Object) -> str:
    return f"[`{member.name}`](#{member.name.lower()})"


def _format_class(cls: griffe.Class, exports: list[griffe.Object]) -> Iterator[str]:
    """Yield a class with all that it inherits, except from a base that has a section of its own."""
    public_base = next((base for base in cls.mro() if base in exports), None)
    linked_bases = [public_base, *public_base.mro()] if public_base else []
    bases = [base for base in cls.mro() if base not in linked_bases]
    owners = [cls, *(base for base in bases if base.name not in INTERNAL_BASES)]

    # A result is returned to the user, who never builds one.
    if not any(base.name == "Result" for base in cls.mro()) and len(cls.parameters) > 1:
        yield _format_signature(cls.name, cls.parameters)
    yield from _format_sections(s for s in _parse_docstring(cls) if s.kind != "attributes")
    if public_base:
        yield f"It also has everything that {_format_link(public_base)} has."

    # For each name, the first description in method resolution order applies.
    attributes: dict[str, str] = {}
    methods: dict[str, griffe.Function] = {}
    for owner in owners:
        for section in _parse_docstring(owner):
            for attribute in section.value if section.kind == "attributes" else ():
                attributes.setdefault(attribute.name, attribute.description)
        for name, member in owner.members.items():
            if member.is_alias or name.startswith("_") or not member.docstring:
                continue
            if member.is_attribute:
                attributes.setdefault(name, member.docstring.value)
            elif member.is_function:
                methods.setdefault(name, member)
    if attributes:
        rows = ([f"`{name}`", description] for name, description in attributes.items())
        yield _format_table(["Attribute", "Meaning"], rows)
    for name, method in methods.items():
        yield f"#### {cls.name}.{name}"
        yield from _format_function(method)


def _format_function(function: griffe.Function) -> Iterator[str]:
    yield _format_signature(function.name, function.parameters)
    yield from _format_sections(_parse_docstring(function))


def _format_signature(name: str, parameters: griffe.Parameters) -> str:
    parts: list[str] = []
    for parameter in parameters:
        kind = parameter.kind.name
        if kind == "keyword_only" and not any(part.startswith("*") for part in parts):
            parts.append("*")
        if stars := {"var_positional": "*", "var_keyword": "**"}.get(kind):
            parts.append(stars + parameter.name)
        elif parameter.name not in ("self", "cls"):
            parts.append(
                parameter.name
                if parameter.default is None
                else f"{parameter.name}={parameter.default}"
            )
    return f"`{name}({', '.join(parts)})`"


def _parse_docstring(member: griffe.Object) -> list[griffe.DocstringSection]:
    options = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
    return member.docstring.parse("google", **options) if member.docstring else []


def _format_sections(sections: Iterable[griffe.DocstringSection]) -> Iterator[str]:
    for section in sections:
        kind = section.kind.value
        if kind == "text":
            yield _to_markdown(section.value)
        elif kind == "returns":
            yield f"**Returns:** {_to_markdown(section.value[0].description)}"
        else:
            rows = (
                [f"`{getattr(item, 'name', item.annotation)}`", item.description]
                for item in section.value
            )
            yield _format_table(HEADERS[kind], rows)


def _format_table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(" ".join(_to_markdown(c).split()).replace("|", r"\|") for c in row) + " |"
        for row in [header, ["---"] * len(header), *rows]
    )


def _to_markdown(text: str) -> str:
    return re.sub("``(.+?)``", r"`\1`", text, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(build_reference(), encoding="utf-8")
