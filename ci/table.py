"""Holds the table against NVIDIA's headers: every call is in it, with its twin and its stack words.

usage: table.py INCLUDE_FOLDER...   one folder for each CUDA version, each with cuda.h, and one with crt/
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

APIS = Path(__file__).parent.parent / "crates/calls/src/apis"
HEADERS = {"driver": "cuda.h", "runtime": "cuda_runtime_api.h"}
VIEWS = [[], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"], ["-D__CUDA_API_VERSION_INTERNAL"]]
# The System V rule for integers, pointers and structs of them. No call takes a struct of floats.
COUNTER = """
#include <cstdio>
#include <type_traits>
template <class Result, class... Params> int stack_words(Result (*)(Params...)) {
  int registers = 6, stack = 0, sizes[] = {0, (std::is_floating_point_v<Params> ? 0 : int(sizeof(Params) + 7) / 8)...};
  for (int words : sizes) words <= 2 && words <= registers ? registers -= words : stack += words;
  return stack;
}
#define SHOW(name) printf(#name " %d\\n", stack_words((decltype(&name))nullptr));
"""


def declared(header: str, folders: list[str]) -> dict[str, int]:
    """The most words that each call takes on the stack, in any version."""
    calls: dict[str, int] = {}
    for folder in folders:
        for view in VIEWS[: 3 if header == "cuda.h" else 2]:
            includes = [f"-I{each}" for each in [folder, *folders]]
            command = ["c++", "-E", "-P", "-xc++", *view, *includes, f"{folder}/{header}"]
            text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            names = set(re.findall(r"\b(?:CUresult|cudaError_t)\s+(cu\w+)\s*\([^;{]*\)\s*;", text))
            shows = "".join(f"SHOW({name})" for name in names)
            with tempfile.TemporaryDirectory() as scratch:
                build = ["c++", "-std=c++17", "-w", *view, *includes, "-xc++", "-", "-o", f"{scratch}/count"]
                source = f'#include "{folder}/{header}"\n{COUNTER}int main() {{{shows}}}'
                subprocess.run(build, check=True, input=source, text=True)
                for line in subprocess.check_output(f"{scratch}/count", text=True).splitlines():
                    name, words = line.split()
                    calls[name] = max(calls.get(name, 0), int(words))
    return calls


def problems(api: str, calls: dict[str, int]) -> list[str]:
    rows = re.findall(r"(\w*cu\w+)(?:/(\w+))?(?:\+(\d+))?", (APIS / f"{api}.rs").read_text())
    listed = {name: int(words or 0) for first, twin, words in rows for name in (first, twin)}
    found = [f"{twin} is not the twin of {first}" for first, twin, _ in rows if twin and twin[:-5] != first]
    found += [f"{first} is not written as a twin" for first, _, _ in rows if first.endswith(("_ptsz", "_ptds"))]
    for name, words in sorted(calls.items()):
        if listed.get(name) != words:
            found.append(f"{name} takes {words} words on the stack, and the table has {listed.get(name)}")
    return found


if __name__ == "__main__":
    wrong = [line for api, header in HEADERS.items() for line in problems(api, declared(header, sys.argv[1:]))]
    print("\n".join(wrong) or "the table agrees with the headers")
    sys.exit(bool(wrong))
