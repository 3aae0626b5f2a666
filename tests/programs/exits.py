"""Each stage of Python's exit takes a lock that is held. usage: exits.py STAGE buggy|fixed"""

import atexit
import ctypes
import sys
import threading
import weakref

stage, fixed = sys.argv[1], sys.argv[2] == "fixed"
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
lock = threading.Lock()
if not fixed:
    lock.acquire()


class Pool:
    def __del__(self, flush=lock.acquire, is_due=stage == "deallocation"):
        if is_due:
            flush()


pool = Pool()
if stage == "threads":
    threading.Thread(target=lock.acquire).start()
elif stage == "atexit":
    atexit.register(lock.acquire)
elif stage == "finalize":
    weakref.finalize(pool, lock.acquire)
