"""Times `cuexit check` on a GPU, beside native runs and compute-sanitizer.

usage: check.py CUEXIT [WORKLOAD...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = 3


def measure(command: list[str], wall: bool) -> float:
    """Nanoseconds: the whole run's, or else the number that the program prints."""
    start = time.perf_counter_ns()
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    if wall:
        return time.perf_counter_ns() - start
    return float(next(line for line in output.splitlines() if not line.startswith("=")))


def main(cuexit: str, chosen: list[str], calls: str) -> None:
    build = ["c++", "-O2", "-std=c++17", "-pthread", str(HERE / "calls.cc"), "-o", calls]
    subprocess.run([*build, "-l:libcuda.so.1"], check=True)
    # cuDNN and cuBLAS fail some calls on purpose, which is nothing to time.
    sanitizer = ["compute-sanitizer", "--report-api-errors", "no"]
    tools = {
        "native": [],
        "cuexit": [cuexit, "check", "--backend", "gpu", "--"],
        "sanitizer, no kernels": [*sanitizer, "--kernel-name", "kns=no-such-kernel"],
        "sanitizer": sanitizer,
    }
    # The sanitizer is slow, so it runs once, on a tenth of the passes.
    workloads = {
        "start-up": ([calls, "none"], 0, ["1"]),
        "launch": ([calls, "launch"], 100_000, ["1"]),
        "launch-x8": ([calls, "launch"], 10_000, ["8"]),
        "event": ([calls, "event"], 500_000, ["1"]),
        "pool": ([calls, "pool"], 200_000, ["1"]),
        "pool-x8": ([calls, "pool"], 10_000, ["8"]),
        "alloc": ([calls, "alloc"], 2_000, ["1"]),
        "torch": ([sys.executable, str(HERE / "torch_loop.py")], 1_000, []),
    }
    for name in chosen or workloads:
        program, passes, rest = workloads[name]
        samples: dict[str, list[float]] = {tool: [] for tool in tools}
        # These two vary most from one process to the next.
        for turn in range(ROUNDS * (3 if name in ("start-up", "torch") else 1)):
            for tool, prefix in list(tools.items())[: 2 if turn else None]:
                share = passes // 10 if "sanitizer" in tool else passes
                command = [*prefix, *program, str(share), *rest]
                samples[tool].append(measure(command, wall=name == "start-up"))
        native = statistics.median(samples["native"])
        for tool, times in samples.items():
            median, spread = statistics.median(times), max(times) - min(times)
            print(f"{name:10} {tool:22} {median:12.0f} ns {median / native:6.2f}x, spread {spread:.0f}")

    if not chosen or "event" in chosen:
        lab = subprocess.Popen([*tools["cuexit"], calls, "event", "100000000", "1"])
        peak = "?"
        while os.waitid(os.P_PID, lab.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            status = Path(f"/proc/{lab.pid}/status").read_text().splitlines()
            peak = next((line for line in status if line.startswith("VmHWM")), peak)
            time.sleep(0.1)
        print(f"100 million calls: status {lab.wait()}, cuexit's {' '.join(peak.split())}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2:], f"{folder}/calls")
