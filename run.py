"""Run a command in the project's own environment, which uv sets up on first use.

python3 run.py bnn-vs-gp compare examples/diabetes.csv
python3 run.py pytest
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"


def find_uv() -> str:
    """Return the path of uv, after installing it into ``.venv-uv`` if it is not on PATH."""
    scripts_directory = ROOT / ".venv-uv" / SCRIPTS
    if uv := shutil.which("uv") or shutil.which("uv", path=scripts_directory):
        return uv
    venv.create(scripts_directory.parent, with_pip=True)
    install = [scripts_directory / "python", "-m", "pip", "install", "--quiet", "uv"]
    subprocess.check_call(install, stdout=sys.stderr)
    return str(scripts_directory / "uv")


def run_command(command: list[str]) -> int:
    """Update ``.venv``, run ``command`` in it, and return the exit status."""
    environment_directory = ROOT / ".venv"
    is_installed = environment_directory.exists()
    # uv finds or downloads the interpreter that .python-version names.
    sync = [find_uv(), "sync", "--project", str(ROOT), "--inexact"]
    sync += ["--extra", "test", "--extra", "lint"]
    variables = os.environ | {"UV_PROJECT_ENVIRONMENT": str(environment_directory)}
    if exit_status := subprocess.call(sync + ["--quiet"] * is_installed, env=variables):
        return exit_status

    os.environ["PATH"] = os.pathsep.join([str(environment_directory / SCRIPTS), os.environ["PATH"]])
    executable = shutil.which(command[0])
    if executable is None:
        sys.exit(f"There is no command called {command[0]}.")
    if os.name == "nt":
        return subprocess.call([executable, *command[1:]])
    # Unlike `uv run`, exec leaves no parent process, so every signal reaches the command.
    return os.execv(executable, command)


if __name__ == "__main__":
    sys.exit(run_command(sys.argv[1:]) if sys.argv[1:] else __doc__)
