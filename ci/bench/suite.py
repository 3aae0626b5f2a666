"""Times the scenario suite: each variant, and serial against parallel.

usage: suite.py CUEXIT gpu|sim [SCENARIO...]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = {"gpu": 2, "sim": 20}


def wall_seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main(cuexit: str, backend: str, scenarios: list[str], scratch: Path) -> None:
    run = [cuexit, "run", "--backend", backend, *scenarios]
    report = scratch / "report.json"
    wall_seconds(*run)  # builds the scenarios' programs
    serial, parallel = [], []
    variants: dict[str, list[float]] = {}
    for _ in range(ROUNDS[backend]):
        parallel.append(wall_seconds(*run))
        serial.append(wall_seconds(*run, "--jobs", "1", "--report", report))
        for entry in json.loads(report.read_text())["scenarios"]:
            if entry["exit"] and entry["exit"]["kind"] != "hang":
                name = f"{entry['name']}:{entry['variant']}"
                variants.setdefault(name, []).append(entry["seconds"])

    medians = sorted((statistics.median(times), name) for name, times in variants.items())
    print(f"variant, median: {medians[len(medians) // 2][0] * 1e3:.1f} ms")
    for seconds, name in medians[-6:]:
        print(f"variant, {name}: {seconds * 1e3:.1f} ms")
    one, many = statistics.median(serial), statistics.median(parallel)
    print(f"suite: serial {one:.3f} s, parallel {many:.3f} s, {one / many:.2f}x")
    if backend == "gpu":
        source, bare = Path(__file__).with_name("bare_context.c"), scratch / "bare"
        subprocess.run(["cc", source, "-o", bare, "-l:libcuda.so.1"], check=True)
        seconds = statistics.median(wall_seconds(bare) for _ in range(7))
        print(f"bare process with one context: {seconds * 1e3:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], sys.argv[3:], Path(folder))
