"""Kubernetes quantities, such as 500m and 32Gi. The official client has a parser, but takes a second to import."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import ceil

from allocator.model.errors import InputError
from allocator.model.resources import CPU, NOTHING, Resources, is_npu
from allocator.model.words import gettext_noop as _
from allocator.model.words import say
from allocator.readers.schema import quoted

Quantity = str | int  # `convert` turns any other number into text

SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), start=-3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}
QUANTITY = re.compile(r"([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE])?)")
LARGEST = 2**63 - 1


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction | None:
    match = QUANTITY.fullmatch(text.strip())
    return Fraction(match[1] + (match[2] or "")) * SUFFIXES[match[3] or ""] if match else None


def read_resources(raw: Mapping[str, Quantity], path: str = "") -> Resources:
    """A resource list, found at `path`, rounded up as the schedulers do."""
    try:
        return Resources({name: _amount(name, str(value)) for name, value in raw.items()}) if raw else NOTHING
    except InputError as error:
        raise InputError(f"{path}.{error}".lstrip(".")) from None


@lru_cache(maxsize=4096)
def _amount(resource: str, text: str) -> int:
    value = parse_quantity(text)
    if value is None:
        problem = _("{field} must be a quantity such as 8, 500m or 32Gi, not {found}.")
    elif not 0 <= value <= LARGEST:
        problem = _("{field} is out of range: {found}.")
    elif value.denominator != 1 and is_npu(resource):
        problem = _("{field} must be a whole number, not {found}.")
    else:
        return ceil(value * 1000 if resource == CPU else value)
    raise InputError(say(problem, field=resource, found=quoted(text)))
