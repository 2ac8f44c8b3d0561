"""Find the examples in Markdown. As a script, run one page's in the current directory.

A block fenced as Python or as shell is an example. A page's examples run in order and share their
names and files. A block that cannot run here follows a comment that gives the reason:

    <!-- not run: needs a SLURM cluster -->
"""

import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
SHELLS = {"sh", "bash", "shell", "console"}
NOT_RUN = re.compile(r"<!-- not run: \w.*-->\s*")


class Example(NamedTuple):
    language: str
    code: str
    line: int


def parse_markdown(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def list_blocks(text):
    """The fenced blocks that are not marked as not run."""
    tokens = parse_markdown(text)
    return [
        Example(token.info.strip(), token.content, token.map[0] + 1)
        for before, token in zip([None, *tokens], tokens, strict=False)
        if token.type == "fence" and not (before and NOT_RUN.fullmatch(before.content))
    ]


def list_examples(text):
    return [block for block in list_blocks(text) if block.language in {"python", *SHELLS}]


def run_examples(page):
    names = {"__name__": "__main__"}
    for language, code, line in list_examples(page.read_text(encoding="utf-8")):
        start_time = time.perf_counter()
        if language == "python":
            # The padding makes a traceback point at the page's own line.
            exec(compile("\n" * line + code, page, "exec"), names)
        else:
            if language == "console":
                code = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", code, flags=re.MULTILINE))
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
        print(f"{page.name}:{line} took {time.perf_counter() - start_time:.0f} s", flush=True)


if __name__ == "__main__":
    run_examples(Path(sys.argv[1]))
