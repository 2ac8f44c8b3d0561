"""Markdown tables, a row at a time."""


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(names, text_columns=1):
    names = names.split(";")
    print_row(*(name.strip() for name in names))
    print("|" + "---|" * text_columns + "--:|" * (len(names) - text_columns))


def format_number(value):
    """Three significant figures."""
    return f"{float(f'{value:.3g}'):,g}"
