"""A shopping cart. Prices are in cents."""

from dataclasses import dataclass


@dataclass
class Line:
    name: str
    price: int
    quantity: int = 1


def total(lines):
    return sum(line.price for line in lines)
