"""Django writes Chinese figures with no separator. Ours match those in the allocator's sentences and in the charts."""

THOUSAND_SEPARATOR = ","
NUMBER_GROUPING = 3
