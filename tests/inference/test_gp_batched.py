"""The GP's path for accelerators, on forced host devices."""

import os
import re
import subprocess
import sys

import gp_device_checks
import pytest


@pytest.mark.integration
def test_answers_match_the_host_and_transfers_do_not_grow_with_the_tiles():
    process = subprocess.run(
        [sys.executable, gp_device_checks.__file__],
        env=os.environ | {"JAX_PLATFORMS": "cpu", "TF_CPP_MIN_LOG_LEVEL": "0"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr
    _, *logs = re.split(r"\d+ rows, log_explicit", process.stderr)
    few_tiles, many_tiles = (log.count("host-to-device transfer") for log in logs)
    assert 0 < few_tiles == many_tiles
