import resource

import numpy as np
import psutil
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.backend.memory import get_memory_limit, read_cgroup_limits


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "2000\n"}, [2000]),
        ("0::/", {"memory.max": "max\n"}, []),
        (
            "0::/slurm/job_7/step_0",
            {
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/memory.max": "3000",
                "slurm/job_8/memory.max": "1",
                "slurm/memory.max": "9000",
            },
            [3000, 9000],
        ),
        (
            "5:cpu:/other\n4:memory:/job/step\n0::/",
            {"memory/job/memory.limit_in_bytes": "4000", "memory/other/memory.limit_in_bytes": "1"},
            [4000],
        ),
        ("4:memory:/docker/1a2b", {"memory/memory.limit_in_bytes": "5000"}, [5000]),
        (None, {}, []),
    ],
)
def test_cgroup_limits_include_ancestors_in_both_versions(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(read_cgroup_limits(tmp_path)) == expected


def test_the_address_space_limit_refuses_a_larger_array(monkeypatch):
    assert 1e8 < get_memory_limit() <= psutil.virtual_memory().total
    monkeypatch.setattr(resource, "getrlimit", lambda _: (100_000_000, resource.RLIM_INFINITY))
    with pytest.raises(bg.InputError, match=r"needs 0\.2 GB of memory, and there is 0\.1 GB"):
        bg.kernel(bg.Network(), np.arange(5000.0))


@pytest.mark.integration
def test_a_dask_workers_limit_refuses_a_larger_array():
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    limit = get_memory_limit() * 3 // 4
    with (
        LocalCluster(n_workers=1, processes=False, memory_limit=limit, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert client.submit(get_memory_limit).result() == limit < get_memory_limit()
        with pytest.raises(bg.InputError, match=f"there is {limit / 1e9:,.1f} GB"):
            client.submit(bg.kernel, bg.Network(), np.arange(1e6)).result()
