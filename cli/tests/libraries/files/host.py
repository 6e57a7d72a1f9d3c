"""Calls plugin.so in two threads: under the GIL, under a lock of Python's, and with neither."""

import ctypes
import sys
import threading

released, held = ctypes.CDLL("./plugin.so"), ctypes.PyDLL("./plugin.so")
lock = threading.Lock()


def under_the_gil() -> None:
    for _ in range(100):
        held.add_guarded()


def under_a_lock() -> None:
    for _ in range(100):
        with lock:
            released.add_guarded()


def overlapping() -> None:
    released.add(len(sys.argv) == 1)


for work in (under_the_gil, under_a_lock, overlapping):
    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
print("added", ctypes.c_int.in_dll(held, "guarded_by_caller").value)
