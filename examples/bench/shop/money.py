"""Amounts in cents, as a customer reads them."""


def dollars(cents):
    return f"${cents // 100}.{cents % 100}"
