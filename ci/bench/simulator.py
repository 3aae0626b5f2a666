"""Times each command on the simulator, on small and large inputs.

usage: simulator.py CUEXIT [pairs|sweep|commands]...
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CUEXIT = str(Path(sys.argv[1]).resolve())
SIM = ["--backend", "sim"]


def cuexit(*args: str | Path) -> tuple[float, str]:
    """The seconds that it took, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run([CUEXIT, *args], capture_output=True, text=True, check=False)
    assert done.returncode < 2, done.stderr
    return time.perf_counter() - start, done.stdout


def build(source: Path) -> str:
    shim = cuexit("check", *SIM, "--allow-no-cuda", "printenv", "LD_PRELOAD")[1].split(":")[0]
    include = f"-I{ROOT}/crates/cli/include"
    subprocess.run(["c++", "-std=c++17", "-O1", "-g", "-pthread", include, source, shim, "-o", source.stem], check=True)
    return f"./{source.stem}"


def pairs() -> None:
    program = build(ROOT / "ci/bench/live_handles.cc")
    for live in (0, 1_000_000):
        times = [float(cuexit("check", *SIM, program, str(live), "3000000")[1]) for _ in range(5)]
        print(f"allocate and free beside {live} live allocations: {statistics.median(times):.0f} ns")


def sweep() -> None:
    programs = {
        "C++": [build(ROOT / "tests/programs/fragile.cc"), "two_destructors"],
        "Python": [sys.executable, str(ROOT / "tests/programs/fragile.py"), "throwing_destructor"],
    }
    for name, program in programs.items():
        results = []
        for options in ([], ["--exhaustive"]):
            seconds, _ = cuexit("sweep", *SIM, "--report", "r.json", *options, *program, "fragile", "1000")
            report = json.loads(Path("r.json").read_text())
            causes = {it["cause"] for it in report["findings"] if it["severity"] == "error"}
            results.append((seconds, causes))
            runs = report["coverage"]["planned"]
            print(f"{name} {options}: {seconds:.2f} s, {runs} runs, {runs / seconds:.0f} a second, {len(causes)} failures")
        (fast, found), (plain, all_found) = results
        print(f"{name}: {plain / fast:.0f}x faster, the same failures: {found == all_found}")


def commands() -> None:
    cuexit("new", "one")
    os.mkdir("many")
    for number in range(10_000):
        for extension in ("toml", "snap"):
            shutil.copy(f"scenarios/one.{extension}", f"many/{number}.{extension}")
    catalogue, calls = ROOT / "scenarios", build(ROOT / "ci/bench/live_handles.cc")
    cuexit("run", *SIM, catalogue)  # builds its programs
    reports = ["--junit", "r.xml", "--html", "r.html", "--report"]
    cases: list[tuple[str, int, list[str | Path]]] = [
        ("doctor", 9, ["doctor"]),
        ("explain", 9, ["explain", "leak"]),
        ("list, the catalogue", 9, ["list", catalogue]),
        ("list, 10,000 files", 3, ["list", "many"]),
        ("run, one variant", 9, ["run", *SIM, "one:fixed"]),
        ("run, the catalogue", 9, ["run", *SIM, catalogue]),
        ("run, the catalogue with every report", 3, ["run", *SIM, catalogue, *reports, "small.json"]),
        ("run, 10,000 files with every report", 1, ["run", *SIM, "many", *reports, "large.json"]),
        ("merge, the catalogue", 9, ["merge", "small.json", "--junit", "r.xml"]),
        ("merge, 10,000 files", 3, ["merge", "large.json", "--junit", "r.xml"]),
        ("check, 5 calls", 9, ["check", *SIM, calls, "0", "1"]),
        ("check, 20 million calls", 1, ["check", *SIM, calls, "0", "10000000"]),
        ("sweep, 1 release", 9, ["sweep", *SIM, calls, "0", "1"]),
        ("sweep, 100,000 releases", 3, ["sweep", *SIM, calls, "0", "100000"]),
        ("conform, 147 sequences", 3, ["conform", ROOT / "tests/data/h100/sequences.txt"]),
    ]
    for name, rounds, args in cases:
        print(f"{name}: {statistics.median(cuexit(*args)[0] for _ in range(rounds)) * 1e3:.0f} ms")


if __name__ == "__main__":
    benchmarks = {"pairs": pairs, "sweep": sweep, "commands": commands}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for chosen in sys.argv[2:] or benchmarks:
            benchmarks[chosen]()
