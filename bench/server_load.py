"""Compares the "serve" workloads under open-loop load from //bench:load_generator."""

import json
import os
import resource
import statistics
import subprocess
from pathlib import Path

LOAD_PERCENTAGES = (50, 90, 120)
METRICS = ("p50", "p99", "p99.9", "requests/s", "threads")


def measure_server(server: Path, generator: Path, procs: int, percentage: int) -> dict[str, float]:
    """Returns METRICS at `percentage` of the CPU time of `procs` CPUs. Latencies are in ms."""
    with subprocess.Popen([server, "--workload=serve", f"--procs={procs}"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        port = process.stdout.readline().strip().rpartition(":")[2]
        result: dict[str, float] = json.loads(subprocess.check_output(
            [generator, f"--port={port}", f"--cpus={procs * percentage / 100}"], timeout=120))
        # Neither runtime has ended an idle thread yet, so this is the peak.
        result["threads"] = len(os.listdir(f"/proc/{process.pid}/task"))
        process.communicate()
    return result


def print_comparison(servers: dict[str, Path], generator: Path, runs: int) -> None:
    _, max_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_descriptors, max_descriptors))
    print(f"{'server':8}{'procs':>6}{'load':>6}" + "".join(f"{name:>12}" for name in METRICS))
    for procs in (1, 2):
        for percentage in LOAD_PERCENTAGES:
            for name, server in servers.items():
                samples = [measure_server(server, generator, procs, percentage) for _ in range(runs)]
                medians = (statistics.median(row[metric] for row in samples) for metric in METRICS)
                print(f"{name:8}{procs:6}{percentage:5}%"
                      + "".join(f"{median:12.2f}" for median in medians), flush=True)
