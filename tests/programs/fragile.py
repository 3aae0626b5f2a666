"""Programs that are clean under `check`, as in fragile.cc. usage: fragile.py STORY fragile|sturdy [COUNT]"""

import ctypes
import fcntl
import os
import sys
import tempfile

cuda = ctypes.CDLL("libcuda.so.1")
sturdy = sys.argv[2] == "sturdy"
count = int(sys.argv[3]) if len(sys.argv) > 3 else 3


def check(result):
    if result != 0:
        raise RuntimeError(f"CUDA error {result}")


class Buffer:
    def __init__(self):
        self.address = ctypes.c_uint64()
        check(cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(256)))

    def free(self):
        check(cuda.cuMemFree_v2(self.address))  # freed here


class Module:
    """As in a C++ extension, an error that leaves the destructor aborts."""

    def __init__(self):
        self.handle = ctypes.c_void_p()
        check(cuda.cuModuleLoadData(ctypes.byref(self.handle), b".version 7.0\n.target sm_52\n"))

    def __del__(self, unload=cuda.cuModuleUnload, abort=os.abort, sturdy=sturdy):
        if unload(self.handle) != 0 and not sturdy:  # unloaded here
            abort()


def throwing_destructor():
    global module
    module = Module()
    for buffer in [Buffer() for _ in range(count)]:
        buffer.free()


def stuck_lock():
    failures = []

    def run_test(path):
        lock = open(path)  # noqa: SIM115
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            Buffer().free()
        finally:
            if sturdy:
                lock.close()
        lock.close()

    with tempfile.NamedTemporaryFile(dir=".") as file:
        for _ in range(2):
            try:
                run_test(file.name)
            except RuntimeError as error:
                failures.append(error)
    sys.exit(len(failures))


context = ctypes.c_void_p()
check(cuda.cuInit(0))
check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
check(cuda.cuCtxSetCurrent(context))
globals()[sys.argv[1]]()
