from tests.evaluation.conftest import model

__all__ = ["model"]
