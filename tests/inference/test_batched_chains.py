import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.integration
def test_batched_chains_share_their_adaptation_and_upload_nothing_after_the_first_chunk():
    command = [sys.executable, Path(__file__).with_name("batched_chain_checks.py")]
    variables = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    process = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
