import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collected_afterwards() -> Iterator[None]:
    """For a step that makes and drops a batch of records, which has no cycles for the collector to find.

    The pause is the whole process's, so the step must be short and wait on no other server.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.collect(0)
