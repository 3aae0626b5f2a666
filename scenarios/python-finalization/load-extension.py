"""Calls one function of an extension. usage: load-extension.py FUNCTION check|trust LIBRARY"""

import ctypes
import sys

getattr(ctypes.CDLL(sys.argv[3]), sys.argv[1])(sys.argv[2] == "check")
