import unittest

from cart import Line, total


class Total(unittest.TestCase):
    def test_an_empty_cart_is_free(self):
        self.assertEqual(total([]), 0)

    def test_each_unit_is_charged(self):
        self.assertEqual(total([Line("tea", 350, 2), Line("cup", 900)]), 1600)
