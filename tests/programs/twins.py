"""Each story has a bug, which `fixed` takes out. usage: twins.py STORY buggy|fixed"""

import ctypes
import fcntl
import os
import sys

cuda = ctypes.CDLL("libcuda.so.1")
fixed = sys.argv[2] == "fixed"


class Tensor:
    def __init__(self):
        self.address, self.pid = ctypes.c_uint64(), os.getpid()
        assert cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(256)) == 0  # made here

    def free(self, free=cuda.cuMemFree_v2):
        return free(self.address)  # released here

    def __del__(self, getpid=os.getpid):
        if self.address and not (fixed and self.pid != getpid()):
            self.free()


def worker_collects_inherited_tensor():
    tensor = Tensor()
    if os.fork() == 0:
        del tensor
        os._exit(0)
    os.wait()


def global_outlives_context():
    global tensor
    tensor = Tensor()
    if fixed:
        del tensor
    cuda.cuDevicePrimaryCtxRelease_v2(0)


def failed_free_keeps_lock():
    tensor = Tensor()
    cuda.cuMemFree_v2(tensor.address)
    files = [open("lock", "w") for _ in range(2)]  # noqa: SIM115
    fcntl.flock(files[0], fcntl.LOCK_EX)
    if fixed or tensor.free() == 0:
        files[0].close()
    tensor.address = None
    fcntl.flock(files[1], fcntl.LOCK_EX)


context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
globals()[sys.argv[1]]()
