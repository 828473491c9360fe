import os

import pytest
from hypothesis import settings

from benchmarks.pictures import DATA
from tests import garden

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        reason = f"The real data are not in {DATA}; set PHENOSCOUT_DATA."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return DATA


@pytest.fixture
def ortho(tmp_path):
    return garden.write(tmp_path / "ortho.tif")
