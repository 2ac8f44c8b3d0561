"""The entry point of ``bnn-vs-gp``: its commands, their help, and how they fail."""

import gc
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from bnn_vs_gp import __version__
from bnn_vs_gp.backend.compilation_cache import enable_compilation_cache
from bnn_vs_gp.backend.deadline import limit_time
from bnn_vs_gp.backend.signals import handle_signals
from bnn_vs_gp.cli import compare, gp, paper, prior, resume, show, suite, widths
from bnn_vs_gp.cli.options import expand_groups
from bnn_vs_gp.cli.output import print_message
from bnn_vs_gp.validation import InputError

COMMANDS: dict[str, Callable[..., None]] = {
    "compare": compare.run_command,
    "gp": gp.run_command,
    "prior": prior.run_command,
    "widths": widths.run_command,
    "suite": suite.run_command,
    "paper": paper.run_command,
    "resume": resume.run_command,
    "show": show.run_command,
}


class Command(TyperCommand):
    """A command with its options under headings, and with messages in place of tracebacks."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            title = getattr(parameter, "rich_help_panel", None) or "Other"
            if record := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":
                    title, record = "Arguments", (parameter.metavar or record[0], record[1])
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)

    def invoke(self, ctx: Any) -> Any:
        # The time budget includes reading the data.
        with handle_signals(), limit_time(ctx.params.get("max_seconds")):
            try:
                return super().invoke(ctx)
            except (InputError, OSError, MemoryError) as error:
                if isinstance(error, BrokenPipeError):
                    raise
                print_message(f"Error: {str(error) or 'out of memory.'}")
                flags = {flag for parameter in self.params for flag in parameter.opts}
                print_message(format_flag_hint(str(error), flags))
                raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


def format_flag_hint(message: str, flags: Collection[str]) -> str:
    """Return a line that gives the flag of each Python option in ``message``, or "" if none.

    Users' own names, such as those of columns, are quoted in messages and so match no option.
    """
    hints = {}
    for index, word in enumerate(word.strip("().,;:?") for word in message.split()):
        name, _, value = word.partition("=")
        flag = "--" + name.replace("_", "-")
        # A plain word, such as "width", names an option only as the subject or in an assignment.
        if flag in flags and flag not in message and ("_" in name or value or index == 0):
            spellings = {"": flag, "True": flag, "False": f"--no-{flag[2:]}"}
            hints[word] = spellings.get(value, f"{flag} {value}")
    text = ", ".join(f"{word} is {spelling}" for word, spelling in hints.items())
    return f"On the command line, {text}." if hints else ""


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with: bnn-vs-gp compare xor\n\nEach command has its own --help.",
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"bnn-vs-gp {__version__}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Is this Bayesian neural network just a Gaussian process, and from what width on?"""


for name, command in COMMANDS.items():
    paragraphs = (inspect.getdoc(command) or "").split("\n\n")
    # A backspace keeps a paragraph with indented lines, such as examples, from being rewrapped.
    text = "\n\n".join("\b\n" * ("\n " in paragraph) + paragraph for paragraph in paragraphs)
    app.command(name, cls=Command, help=text, short_help=paragraphs[0])(expand_groups(command))


def main() -> None:
    """Run the command."""
    enable_compilation_cache()
    # Importing JAX and tracing make a million lasting objects. Scanning them for cycles, at
    # Python's usual pace and again at exit, would take a fifth of a short run.
    gc.set_threshold(50_000, 3, 3)
    try:
        app()
    finally:
        gc.freeze()
