"""Counts the buggy variants that compute-sanitizer reports on a GPU, beside cuexit.

usage: sanitizer.py CUEXIT
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

OPTIONS = {
    "default": ["--track-stream-ordered-races", "all"],
    "with leaks": ["--track-stream-ordered-races", "all", "--report-api-errors", "all", "--leak-check", "full"],
}
# Some variants hang. They are idle on the GPU by then.
PATIENCE_SECONDS = 8


def complains(options: list[str], command: list[str], locks: str) -> bool:
    """Whether the sanitizer reports anything at all, be it the bug or not."""
    words = ["compute-sanitizer", "--target-processes", "all", *options, *command]
    with tempfile.TemporaryDirectory(dir=locks) as folder, tempfile.TemporaryFile("w+") as log:
        env = {**os.environ, "CUEXIT_LOCK_DIR": folder, "CUDA_DEVICE_MAX_CONNECTIONS": "4"}
        child = subprocess.Popen(words, stdout=log, stderr=log, env=env, start_new_session=True)
        try:
            child.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        log.seek(0)
        output = log.read()
    return bool(re.search(r"ERROR SUMMARY: [1-9]|Program hit|Leaked", output))


def main(cuexit: str, scratch: str) -> None:
    report = Path(scratch) / "report.json"
    subprocess.run([cuexit, "run", "--backend", "gpu", "--report", report], check=False)
    # An injected fault needs cuexit's shim, so the sanitizer cannot run those variants.
    cases = [
        case
        for case in json.loads(report.read_text())["scenarios"]
        if case["status"] != "skipped" and not case["log"].startswith("-- with ")
    ]
    buggy = [case for case in cases if not case["variant"].startswith("fixed")]
    print(f"{len(buggy)} buggy variants run on this GPU with no injected fault")
    print("cuexit, ended as expected:", sum(case["status"] == "passed" for case in buggy))
    print("cuexit, with a finding:", sum(bool(case["findings"]) for case in buggy))
    with ThreadPoolExecutor(8) as pool:
        for name, options in OPTIONS.items():
            runs = [pool.submit(complains, options, case["command"], scratch) for case in buggy]
            found = [case for case, run in zip(buggy, runs, strict=True) if run.result()]
            print(f"sanitizer, {name}: {len(found)}:", *(f"{it['name']}:{it['variant']}" for it in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], folder)
