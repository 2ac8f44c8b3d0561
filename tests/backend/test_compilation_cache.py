import os
import subprocess
import sys

import pytest

from bnn_vs_gp.backend.compilation_cache import MAX_CACHE_BYTES

# The second call reads what the first one wrote, after it has been truncated.
SCRIPT = """
import os, pathlib
from bnn_vs_gp.backend.compilation_cache import enable_compilation_cache
enable_compilation_cache()
import jax

def double_value(value):
    return 2 * value

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name.rpartition("/")[2]))
for size in (100, 0, None, None):
    jax.clear_caches()
    assert int(jax.jit(double_value)(3)) == 6
    (entry,) = pathlib.Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*double_value*")
    if size is not None:
        os.truncate(entry, size)
print(*(event for event in events if event in ("cache_hits", "cache_misses")))
"""


@pytest.mark.integration
def test_a_truncated_entry_is_replaced_and_the_oldest_entries_are_evicted(tmp_path):
    directory = tmp_path / "bnn-vs-gp" / "jax"
    directory.mkdir(parents=True)
    for age, name in enumerate(["new-cache", "old-cache", "oldest-cache", "notes.txt"]):
        with (directory / name).open("wb") as sparse_file:
            sparse_file.truncate(MAX_CACHE_BYTES * 2 // 5)
        os.utime(directory / name, (1000 - age, 1000 - age))
    environment = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=environment | {"XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert process.stdout.split() == ["cache_misses"] * 3 + ["cache_hits"], process.stderr
    assert "Warning" not in process.stderr
    names = {path.name for path in directory.iterdir() if "double_value" not in path.name}
    assert names == {"new-cache", "old-cache", "notes.txt"}
