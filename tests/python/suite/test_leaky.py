import unittest
from unittest import mock

import probe


def helper():
    probe.leak_block(101)


class Leaky(unittest.TestCase):
    @mock.patch("os.sep", "/")
    def test_block(self):
        helper()

    def test_small_object(self):
        probe.leak_object(300)

    def test_large_object(self):
        probe.leak_object(3000)

    def test_reference(self):
        probe.leak_reference(bytes(400))

    def test_wrapper(self):
        probe.wrap_block(505)

    def test_container(self):
        held = bytes(500)
        probe.leak_reference([held])

    def test_nothing(self):
        probe.keep(606)
