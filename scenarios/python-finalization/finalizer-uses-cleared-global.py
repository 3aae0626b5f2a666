"""Leaves a stream in a global. usage: finalizer-uses-cleared-global.py check|trust"""

import ctypes
import sys

_driver = ctypes.CDLL("libcuda.so.1")
CHECKS = sys.argv[1] == "check"


class Stream:
    def __init__(self) -> None:
        context, self.handle = ctypes.c_void_p(), ctypes.c_void_p()
        self.is_finalizing = sys.is_finalizing if CHECKS else bool
        _driver.cuInit(0)
        _driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        _driver.cuCtxSetCurrent(context)
        _driver.cuStreamCreate(ctypes.byref(self.handle), 1)

    def __del__(self) -> None:
        if not self.is_finalizing():
            _driver.cuStreamDestroy_v2(self.handle)


stream = Stream()
# An extension holds its module like this. Python then clears the globals one by one, `_names` first.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(sys.modules[__name__]))
