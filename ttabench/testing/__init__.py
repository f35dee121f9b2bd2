"""The conformance kit: what every method must do, checked on tiny models in seconds."""

from ttabench.testing.checks import Verdict, assert_conforms, check_method

__all__ = ["Verdict", "assert_conforms", "check_method"]
