"""Loads a cudart privately, and frees through it from a C exit handler. usage: late_free.py LIBRARY"""

import ctypes
import sys

cudart, memory = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL), ctypes.c_void_p()
register = getattr(ctypes.CDLL(None), "__cxa_atexit")
register(cudart.cudaFree, ctypes.c_void_p(1 << 40), None)
assert cudart.cudaMalloc(ctypes.byref(memory), ctypes.c_size_t(4096)) == 0
