import pytest


@pytest.fixture
def kernel(tmp_path):
    """Writes kernel files under a stand-in root, and returns that root."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return write
