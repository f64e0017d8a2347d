import pytest

import serving


@pytest.fixture(scope="module")
def browser():
    with serving.chromium() as chromium:
        yield chromium
