"""Receipts: the service numbers the events that it stores, so that none is counted twice when they come back.

A receipt names a store and a number that only grows. A model remembers the highest that it has seen of each store.
"""

COLUMN = "featrec_receipt"


def receipt(store: str, number: int) -> str:
    return f"{store}-{number}"
