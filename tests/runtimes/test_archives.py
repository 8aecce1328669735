import io
import os
import tarfile
import zipfile

import pytest

from coldlap.core.errors import InputError
from coldlap.runtimes.download import unpack


def tar_of(path, files=(), links=()):
    with tarfile.open(path, "w:gz") as tar:
        for name, target in dict(links).items():
            item = tarfile.TarInfo(name)
            item.type, item.linkname = tarfile.SYMTYPE, target
            tar.addfile(item)
        for name, content in dict(files).items():
            item = tarfile.TarInfo(name)
            item.size, item.mode = len(content), 0o4755
            tar.addfile(item, io.BytesIO(content))
    return path


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return path


def test_links_become_copies_and_only_the_execute_bit_is_kept(tmp_path):
    links = {"lib/a.so": "a.so.1", "lib/a.so.1": "a.so.1.0", "loop": "loop"}
    unpack(tar_of(tmp_path / "a", {"lib/a.so.1.0": b"code"}, links), tmp_path / "out")
    library = tmp_path / "out/lib/a.so"
    assert (library.read_bytes(), library.is_symlink()) == (b"code", False)
    assert library.stat().st_mode & 0o7777 == 0o755


def test_a_zip_from_windows_keeps_its_folders(tmp_path):
    unpack(zip_of(tmp_path / "a", {"bin\\runner": b"code"}), tmp_path / "out")
    assert (tmp_path / "out/bin/runner").read_bytes() == b"code"


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_an_entry_outside_the_folder_is_refused(tmp_path, pack):
    for name in ("../escaped", str(tmp_path / "escaped")):
        with pytest.raises(InputError, match="leads out"):
            unpack(pack(tmp_path / "a", {name: b"x"}), tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


def test_a_link_outside_the_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="leads out"):
        unpack(tar_of(tmp_path / "a", links={"up": "../a"}), tmp_path / "out")


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_the_size_limit_counts_unpacked_bytes(tmp_path, pack):
    archive = pack(tmp_path / "a", {"one": bytes(6000), "two": bytes(6000)})
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        unpack(archive, tmp_path / "out", max_bytes=10_000)


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_a_cut_archive_is_refused(tmp_path, pack):
    archive = pack(tmp_path / "a", {"one": os.urandom(50_000)})
    archive.write_bytes(archive.read_bytes()[:20_000])
    with pytest.raises(InputError, match="not a whole zip or tar"):
        unpack(archive, tmp_path / "out")
