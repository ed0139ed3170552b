import dask
import pytest


@pytest.fixture
def three_shards():
    with dask.config.set(scheduler="synchronous", num_workers=3):
        yield
