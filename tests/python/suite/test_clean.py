import asyncio
import ctypes
import json
import ssl
import threading
import time
import unittest

import probe


def nap():
    while True:
        time.sleep(0.001)


def poll():
    nap()


class Clean(unittest.TestCase):
    def test_extension(self):
        probe.keep(100)
        probe.intern("a name that is new")
        self.assertEqual(probe.call_back(lambda: [1] * 100), [1] * 100)

    def test_daemon(self):
        threading.Thread(target=poll, daemon=True).start()

    def test_library(self):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        asyncio.run(asyncio.sleep(0))
        thread = threading.Thread(target=json.dumps, args=([1],))
        thread.start()
        thread.join()
        self.assertEqual(ctypes.CFUNCTYPE(ctypes.c_int)(lambda: eval("len(('a new constant', 1.5))"))(), 2)
