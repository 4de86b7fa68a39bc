import pytest

from harness.images import ImageServer


@pytest.fixture
def web(cleanup):
    return cleanup.enter_context(ImageServer())


@pytest.fixture
def save(tmp_path):
    """Writes a file, and returns its path."""

    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return write
