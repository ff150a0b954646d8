import hashlib

import pytest

from gdlbook.datasets.download import fetch
from tools.serve import serve

CONTENT = b"source,target\n" * 100


@pytest.fixture
def get(tmp_path, monkeypatch):
    """Fetch set/edges.csv from a local server, whose folder is tmp_path/remote."""
    monkeypatch.setenv("GDLBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GDLBOOK_DATA", str(tmp_path / "mine"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "remote").mkdir()
    (tmp_path / "remote/edges.csv").write_bytes(CONTENT)
    sha256 = hashlib.sha256(CONTENT).hexdigest()
    with serve(tmp_path / "remote") as url:
        yield lambda: fetch("set/edges.csv", url=f"{url}/edges.csv", sha256=sha256)


def test_a_file_is_downloaded_once(get, tmp_path):
    assert get().read_bytes() == CONTENT
    (tmp_path / "remote/edges.csv").unlink()
    assert get().read_bytes() == CONTENT


@pytest.mark.parametrize("damage", [b"<html>Sign in</html>", CONTENT[:700]])
def test_a_damaged_cache_is_fetched_again(get, damage):
    get().write_bytes(damage)
    assert get().read_bytes() == CONTENT


def test_a_wrong_or_missing_download_is_named_and_not_kept(get, tmp_path):
    (tmp_path / "remote/edges.csv").write_bytes(b"<html>Sign in</html>")
    with pytest.raises(OSError, match="could not fetch set/edges.csv"):
        get()
    (tmp_path / "remote/edges.csv").unlink()
    with pytest.raises(OSError, match="GDLBOOK_DATA"):
        get()
    assert not (tmp_path / "cache/set/edges.csv").exists()


def test_the_readers_folder_comes_first_and_is_never_overwritten(get, tmp_path):
    mine = tmp_path / "mine/set/edges.csv"
    mine.parent.mkdir(parents=True)
    mine.write_bytes(CONTENT)
    assert get() == mine
    mine.write_bytes(b"edited")
    with pytest.raises(OSError, match="edges.csv fails its checksum"):
        get()
    assert mine.read_bytes() == b"edited"
