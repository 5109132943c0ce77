from tests.equations.conftest import awkward, build, learned, rows

__all__ = ["awkward", "build", "learned", "rows"]
