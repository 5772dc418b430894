"""Fetching published models, from a server on this machine."""

import hashlib
import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pysam
import pytest

from calls import call
from clair3_files import isolate_cache, random_weights, write_v1, write_v2
from delune.cli.main import main
from delune.errors import DeluneError
from delune.models import published
from delune.models.folder import bundled_folder
from samples import random_bases, snp, write_sample

CATALOGUE = published.catalogue(bundled_folder())
HKU, RERIO = CATALOGUE["hifi_revio"], CATALOGUE["r1041_e82_400bps_sup_v500"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_v2(tmp_path_factory.mktemp("published") / "model", random_weights())


@pytest.fixture
def server(folder, tmp_path, monkeypatch):
    """It has the model `hifi_revio`. Each of its `faults` spoils one answer."""
    files = {f"/{HKU.name}/{path.name}": path.read_bytes() for path in folder.iterdir()}
    state = SimpleNamespace(files=files, faults=[], asked=[], cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            fault = state.faults.pop(0) if state.faults else None
            if fault == "busy" or self.path not in files:
                return self.send_error(503 if fault else 404)
            content = b"<html>Sign in</html>" if fault == "page" else files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[:1000] if fault == "cut" else content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        thread = threading.Thread(target=http.serve_forever, args=[0.01])
        thread.start()
        isolate_cache(monkeypatch, state.cache, f"http://127.0.0.1:{http.server_port}/")
        monkeypatch.setattr("delune.files.cache_folder", lambda: state.cache)
        monkeypatch.setattr(published, "RETRY_SECONDS", (0, 0))
        yield state
        http.shutdown()
        thread.join()
    shutil.rmtree(tmp_path)


def archive(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=0) as tar:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("name", [HKU.name, "published"])
def test_a_model_is_fetched_once_and_its_checksums_and_licence_are_in_the_vcf(name, server, folder, tmp_path, caplog):
    reference = random_bases(500)
    files = write_sample(tmp_path, reference, [snp(reference, 250)], "hifi", depth=12)
    first = call(*files, "--model", name)
    assert caplog.text.index("Its licence: Clair3's BSD 3-Clause") < caplog.text.index("Downloading")
    server.files.clear()
    assert call(*files, "--model", name) == first and len(server.asked) == 2
    with pysam.VariantFile(tmp_path / "out" / "calls.vcf.gz") as vcf:
        header = str(vcf.header)
    assert "##delune_model=hifi_revio (" in header and "BSD 3-Clause" in header
    for path in folder.iterdir():
        assert f"{path.name}:{hashlib.sha256(path.read_bytes()).hexdigest()}" in header


def test_a_cache_filled_by_hand_needs_no_network(server, folder):
    place = shutil.copytree(folder, server.cache / "published" / RERIO.name)
    assert (published.fetch(RERIO), server.asked) == (place, [])


def test_passing_faults_are_retried(server, folder):
    server.faults += ["busy", "cut"]
    assert (published.fetch(HKU) / "pileup.pt").read_bytes() == (folder / "pileup.pt").read_bytes()
    assert len(server.asked) == 4


@pytest.mark.parametrize(
    ("model", "faults", "message", "requests"),
    [
        (HKU, [None, "cut", "cut", "cut"], "the transfer broke off", 4),
        (HKU, ["busy"] * 3, "503", 3),
        (HKU, ["page"], "not a whole Clair3 model", 2),
        (RERIO, [], "404", 1),
    ],
)
def test_a_failed_download_leaves_nothing(model, faults, message, requests, server):
    server.faults += faults
    with pytest.raises(DeluneError, match=f"{model.name}.*{message}.*put the model's files in"):
        published.fetch(model)
    assert len(server.asked) == requests and not list(server.cache.glob("*/*"))


def test_an_archive_gives_only_its_networks_and_only_inside_the_cache(server, shared, tmp_path):
    files = sorted(write_v1(tmp_path / "v1", shared / "clair3-format" / "golden").iterdir())
    members = {f"../../../{RERIO.name}/{path.name}": path.read_bytes() for path in files}
    server.files[f"/{RERIO.name}.tar.gz"] = archive(members | {"../notes.txt": b"", "x/._pileup.index": b""})
    assert sorted(path.name for path in published.fetch(RERIO).iterdir()) == [path.name for path in files]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "v1"]


@pytest.mark.parametrize("packed", [False, True])
def test_an_oversized_download_is_refused(packed, server, monkeypatch):
    monkeypatch.setattr(published, "MAX_MODEL_BYTES", 100_000)
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as tar:
        (member := tarfile.TarInfo("pileup.index")).size = 10**6
        tar.addfile(member, io.BytesIO(bytes(10**6)))
    server.files[f"/{RERIO.name}.tar.gz"] = content.getvalue()
    with pytest.raises(DeluneError, match="larger than any Clair3 model"):
        published.fetch(RERIO if packed else HKU)


def test_the_models_command_lists_and_fetches(server, capsys):
    main(["models", "fetch", HKU.name])
    assert capsys.readouterr().out == f"{server.cache / 'published' / HKU.name}\n"
    main(["models"])
    listing = capsys.readouterr().out
    assert all(f" {name} " in listing for name in ("ont_r10", *CATALOGUE)) and "non-commercial" in listing
    assert [line.split()[1] for line in listing.splitlines()[:-1] if line.startswith("*")] == [HKU.name]
    with pytest.raises(SystemExit, match="revio: no published model"):
        main(["models", "fetch", "revio"])
