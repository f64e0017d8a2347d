"""The CPU time that one claim may use. A busy machine takes longer, and gives the same verdict."""

import time


class OutOfBudget(BaseException):
    """Not an Exception, so that no rule, and nothing in SymPy, takes it for a failed attempt."""


class Budget:
    """So many seconds of this process's CPU time, from now."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.process_time() + seconds

    def left(self) -> float:
        """Return the seconds that remain, or raise OutOfBudget."""
        if (seconds := self._end - time.process_time()) <= 0:
            raise OutOfBudget
        return seconds
