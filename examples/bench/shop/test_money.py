import unittest

from money import dollars


class Dollars(unittest.TestCase):
    def test_cents_have_two_digits(self):
        self.assertEqual(dollars(1205), "$12.05")

    def test_a_refund_keeps_its_amount(self):
        self.assertEqual(dollars(-250), "-$2.50")
