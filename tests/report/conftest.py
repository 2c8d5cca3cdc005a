import pytest


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PERF_BISECT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
