"""A method's state as plain numbers: what has changed, in all that it can reach, since it was built."""

from ttabench.state.changes import Changes
from ttabench.state.keeper import Keeper
from ttabench.state.kinds import Unsavable
from ttabench.state.leaks import containing_leaks

__all__ = ["Changes", "Keeper", "Unsavable", "containing_leaks"]
