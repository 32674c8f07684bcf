"""Arithmetic for the sizes that algorithms choose by default: batches, shards and partitions."""


def power_of_two_at_most(count: int) -> int:
    """Round a `count` of at least 1 down to a power of two."""
    return 1 << (count.bit_length() - 1)
