"""How long work tells its caller how far it has come. The caller may raise to stop the work."""

from collections.abc import Callable

Progress = Callable[[float], object]  # told the share that is done, from 0 to 1
CountedProgress = Callable[[int, int], object]  # told what is done and the total
