"""Times `cuexit check` on a GPU, beside native runs and compute-sanitizer.

usage: check.py CUEXIT [WORKLOAD...]

`control` is native too, so its distance from 1.00x shows the noise.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
ROUNDS = 7
TORCH_COPIES, TORCH_TURNS, TORCH_STEPS = 3, 100, 15

Tools = dict[str, list[str]]
Samples = dict[str, list[float]]


def is_slow(tool: str) -> bool:
    return "sanitizer" in tool


def measure(command: list[str], wall: bool) -> float:
    """Nanoseconds: the whole run's, or else the number that the program prints."""
    start = time.perf_counter_ns()
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    if wall:
        return time.perf_counter_ns() - start
    return float(next(line for line in output.splitlines() if not line.startswith("=")))


def time_calls(tools: Tools, program: list[str], passes: int, threads: int) -> Samples:
    """The tools take turns. A slow one runs once, on a tenth of the passes."""
    samples: Samples = {tool: [] for tool in tools}
    for turn in range(ROUNDS):
        for tool, prefix in random.sample(list(tools.items()), len(tools)):
            if turn == 0 or not is_slow(tool):
                share = passes // 10 if is_slow(tool) else passes
                samples[tool].append(measure([*prefix, *program, str(share), str(threads)], wall=passes == 0))
    return samples


def take_turn(copy: subprocess.Popen[str]) -> float:
    assert copy.stdin and copy.stdout
    print(file=copy.stdin, flush=True)
    return float(next(line for line in copy.stdout if not line.startswith("=")))


def time_torch(tools: Tools) -> Samples:
    """Live copies take short turns on one core, in a random order, so that a drift in the machine's speed hits all alike."""
    program = [sys.executable, str(HERE / "torch_loop.py"), str(TORCH_STEPS)]
    copies = [
        (tool, subprocess.Popen([*prefix, *program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        for copy in range(TORCH_COPIES)
        for tool, prefix in tools.items()
        if copy == 0 or not is_slow(tool)
    ]
    for _, copy in copies:
        take_turn(copy)
    turns: list[list[float]] = [[] for _ in copies]
    for turn in range(TORCH_TURNS):
        for (tool, copy), times in random.sample(list(zip(copies, turns, strict=True)), len(copies)):
            if turn < 3 or not is_slow(tool):
                times.append(take_turn(copy))
    samples: Samples = {tool: [] for tool in tools}
    for (tool, copy), times in zip(copies, turns, strict=True):
        copy.communicate()
        samples[tool].append(statistics.median(times))
    return samples


def show(workload: str, samples: Samples) -> None:
    native = statistics.median(samples["native"])
    for tool, times in samples.items():
        median, spread = statistics.median(times), max(times) - min(times)
        print(f"{workload:10} {tool:22} {median:12.0f} ns {median / native:6.2f}x, spread {spread:.0f}", flush=True)


def show_peak_memory(command: list[str]) -> None:
    lab = subprocess.Popen(command)
    peak = "?"
    while os.waitid(os.P_PID, lab.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        status = Path(f"/proc/{lab.pid}/status").read_text().splitlines()
        peak = next((line for line in status if line.startswith("VmHWM")), peak)
        time.sleep(0.1)
    print(f"100 million calls: status {lab.wait()}, cuexit's {' '.join(peak.split())}")


def main(cuexit: str, chosen: list[str], calls: str) -> None:
    build = ["c++", "-O2", "-std=c++17", "-pthread", str(HERE / "calls.cc"), "-o", calls]
    subprocess.run([*build, "-l:libcuda.so.1"], check=True)
    # cuDNN and cuBLAS fail some calls on purpose, which is nothing to time.
    sanitizer = ["compute-sanitizer", "--report-api-errors", "no"]
    tools = {
        "native": [],
        "cuexit": [cuexit, "check", "--backend", "gpu", "--"],
        "control": [],
        "sanitizer, no kernels": [*sanitizer, "--kernel-name", "kns=no-such-kernel"],
        "sanitizer": sanitizer,
    }
    loops = {
        "start-up": ("none", 0, 1),
        "launch": ("launch", 50_000, 1),
        "launch-x8": ("launch", 10_000, 8),
        "event": ("event", 500_000, 1),
        "query": ("query", 2_000_000, 1),
        "pool": ("pool", 200_000, 1),
        "pool-x8": ("pool", 5_000, 8),
        "alloc": ("alloc", 2_000, 1),
    }
    for name in chosen or [*loops, "torch", "memory"]:
        if name == "torch":
            show(name, time_torch(tools))
        elif name == "memory":
            show_peak_memory([*tools["cuexit"], calls, "event", "100000000", "1"])
        else:
            kind, passes, threads = loops[name]
            show(name, time_calls(tools, [calls, kind], passes, threads))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2:], f"{folder}/calls")
