import os
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from recon import InputError
from recon.training.shards import load_shards
from simulator.database.builder import build_database


@dataclass(frozen=True)
class NumberGenerator:
    """With `crash_marker`, the first attempt at shard 3 kills its process."""

    count: int
    seed: int = 0
    crash_marker: str = ""
    kind: str = "numbers"

    def get_settings(self):
        return {"seed": self.seed}

    def list_shards(self):
        return [str(number) for number in range(self.count)]

    def generate_shard(self, name):
        if self.crash_marker and name == "3" and not os.path.exists(self.crash_marker):
            os.mkdir(self.crash_marker)
            os._exit(9)
        time.sleep(0.01)
        return {"value": np.random.default_rng([self.seed, int(name)]).random(2)}


EXPECTED = np.concatenate([np.random.default_rng([0, number]).random(2) for number in range(8)])


def test_database_resumes_and_extends_without_regenerating_shards(tmp_path):
    build_database(tmp_path, NumberGenerator(5), workers=1)
    (tmp_path / "2.npz").unlink()
    counts = []
    build_database(tmp_path, NumberGenerator(8), workers=2, progress=lambda done, total: counts.append(done))
    assert counts == [4, 5, 6, 7, 8]
    assert np.array_equal(load_shards(tmp_path)["value"], EXPECTED)


def test_cluster_survives_killed_worker(tmp_path):
    marker = tmp_path / "crashed"
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        build_database(
            tmp_path / "db", NumberGenerator(8, crash_marker=str(marker)), scheduler=cluster.scheduler_address
        )
    assert marker.exists()
    assert np.array_equal(load_shards(tmp_path / "db")["value"], EXPECTED)


def test_changed_settings_foreign_files_and_corrupt_shards_are_reported(tmp_path):
    build_database(tmp_path / "db", NumberGenerator(2), workers=1)
    with pytest.raises(InputError, match="another seed"):
        build_database(tmp_path / "db", NumberGenerator(2, seed=1), workers=1)
    with pytest.raises(InputError, match="not a database"):
        build_database(tmp_path, NumberGenerator(2), workers=1)
    (tmp_path / "db" / "1.npz").write_bytes(b"PK\x03\x04 cut off")
    with pytest.raises(InputError, match=r"1\.npz is corrupt"):
        load_shards(tmp_path / "db")


SLOW_BUILD = """
import os, sys, time
from pathlib import Path
from simulator.database.builder import build_database

class SlowGenerator:
    kind, get_settings = "slow", dict
    def list_shards(self): return ["0", "1"]
    def generate_shard(self, name):
        print(os.getpid(), flush=True)
        time.sleep(600)

build_database(Path(sys.argv[1]), SlowGenerator(), workers=2)
"""


@pytest.mark.skipif(os.name != "posix", reason="the watchdog needs POSIX process ids")
def test_workers_exit_after_sigkill_and_leave_no_partial_file(tmp_path):
    with subprocess.Popen([sys.executable, "-c", SLOW_BUILD, tmp_path], stdout=subprocess.PIPE) as process:
        workers = [psutil.Process(int(process.stdout.readline())) for _ in range(2)]
        process.kill()
        try:
            # The pipe ends only when every process that inherited it has exited.
            process.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            for worker in workers:
                worker.kill()
            raise
    assert [path.name for path in tmp_path.iterdir()] == ["database.json"]
