"""Formulas in `n` for the sizes that a few launches showed."""

from collections.abc import Callable, Iterator, Mapping

_DIVISORS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)


def rounded_up(divisor: int) -> str:
    return f"(n + {divisor - 1}) // {divisor}" if divisor > 1 else "n"


def _terms(width: int) -> Iterator[tuple[str, Callable[[int], int]]]:
    def quotient(divisor: int, extra: int) -> Callable[[int], int]:
        return lambda n: (n + extra) // divisor

    yield "n", quotient(1, 0)
    yield "n * n", lambda n: n * n
    for divisor in (width, *_DIVISORS):
        yield rounded_up(divisor), quotient(divisor, divisor - 1)
        yield f"n // {divisor}", quotient(divisor, 0)


def formula(sizes: Mapping[int, int], width: int) -> str | None:
    """One that gives each size at its `n`, if a simple one does. `width` is the workgroup's."""
    low, high = min(sizes), max(sizes)
    if len(set(sizes.values())) == 1:
        return str(sizes[low])
    for text, term in _terms(width):
        if (span := term(high) - term(low)) and (factor := (sizes[high] - sizes[low]) // span) > 0:
            rest = sizes[low] - factor * term(low)
            if all(factor * term(n) + rest == size for n, size in sizes.items()):
                product = text if factor == 1 else f"{text} * {factor}"
                return f"{product} {'+' if rest > 0 else '-'} {abs(rest)}" if rest else product
    return None
