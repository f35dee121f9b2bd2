"""A method's state as plain numbers: what has changed, in all that it can reach, since it was built."""

from ttabench.state.changes import Changes
from ttabench.state.keeper import Keeper
from ttabench.state.kinds import Unsavable

__all__ = ["Changes", "Keeper", "Unsavable"]
