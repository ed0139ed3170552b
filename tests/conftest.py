import os
import sys
from pathlib import Path

import pytest
from covering import mark_further_cases
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"
# Other libraries' idle threads would spin or poll, and take a core from the other tests.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")
os.environ.setdefault("DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL", "1s")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=3000
)
settings.load_profile("seeded")


def pytest_configure(config):
    # xdist would start the files with the fewest tests last, and those of distributed/ are slow.
    config.option.loadscopereorder = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    mark_further_cases(items)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def data_folder():
    shared = Path(os.environ.get("FASTTREE_DATA", Path(__file__).parents[2] / "shared"))
    for folder in (shared / "data", shared):
        if (folder / "index.json").exists():
            return folder
    pytest.skip("the real tables are in neither $FASTTREE_DATA nor ../shared")
