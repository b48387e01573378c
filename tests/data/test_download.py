import hashlib
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from inherited_learned import InputError, fetch
from inherited_learned.data import labyrinth
from inherited_learned.data.download import DownloadError, download, git_blob_sha1
from inherited_learned.data.labyrinth_manifest import COMMIT, MICE, Mouse
from inherited_learned.envs.tree import mice
from tests.data.tf_files import tf_bytes

CONTENT = tf_bytes([[0, 1, 0, 127], [0, 2, 127]])
MOUSE = {
    "M1": Mouse("restricted", git_blob_sha1(CONTENT), hashlib.sha256(bytes([0, 1, 0, 127, 0, 2, 127])).hexdigest())
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    state = SimpleNamespace(files={"M1-tf": CONTENT}, faults=[], asked=[], raw=tmp_path / "labyrinth" / "raw")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            fault, content = state.faults.pop(0) if state.faults else None, state.files.get(self.path.split("/")[-1])
            if content is None or fault == "busy":
                return self.send_error(404 if content is None else 503)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write({"cut": content[: len(content) // 2], "altered": content[::-1]}.get(fault, content))

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setenv("INHERITED_LEARNED_MIRROR", state.url)
        monkeypatch.setenv("INHERITED_LEARNED_DATA", str(tmp_path))
        yield state
        http.shutdown()


def test_the_hash_is_gits():
    answer = subprocess.run(["git", "hash-object", "--stdin"], input=CONTENT, capture_output=True, check=True)
    assert git_blob_sha1(CONTENT) == answer.stdout.decode().strip()


def test_first_use_downloads_and_the_second_does_not(server):
    for _ in range(2):
        assert [bout.nodes.tolist() for bout in labyrinth.load_cohort("restricted", mice=MOUSE)] == [[0, 1, 0], [0, 2]]
    assert server.asked == [f"/markusmeister/Rosenberg-2021-Repository/{COMMIT}/outdata%20-%20tf%20files%20only/M1-tf"]


def test_passing_faults_are_retried(server):
    server.faults += ["cut", "busy"]
    labyrinth.load_cohort("restricted", mice=MOUSE)
    assert (server.raw / "M1-tf").read_bytes() == CONTENT


@pytest.mark.parametrize(("fault", "cause"), [("cut", "connection was cut"), ("altered", "wrong hash")])
def test_lasting_faults_leave_no_file(server, fault, cause):
    server.faults += [fault] * 3
    with pytest.raises(DownloadError, match=cause):
        labyrinth.load_cohort("restricted", mice=MOUSE)
    assert list(server.raw.iterdir()) == []


def test_a_missing_file_is_not_retried(server, tmp_path):
    with pytest.raises(DownloadError, match="404"):
        download(f"{server.url}/absent", tmp_path / "absent", "")
    assert len(server.asked) == 1


def test_a_damaged_copy_is_refused_and_kept(server):
    server.raw.mkdir(parents=True)
    (server.raw / "M1-tf").write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="wrong hash"):
        labyrinth.load_cohort("restricted", mice=MOUSE)
    assert (server.raw / "M1-tf").exists()


@pytest.mark.parametrize(("nodes", "source"), [(MOUSE["M1"].nodes_sha256, "real"), ("0" * 64, "custom")])
def test_the_right_file_with_other_nodes_is_loaded_but_not_as_published(server, monkeypatch, caplog, nodes, source):
    for name in MICE.copy():
        monkeypatch.delitem(MICE, name)
    monkeypatch.setitem(MICE, "M1", MOUSE["M1"]._replace(nodes_sha256=nodes))
    data = mice("real", "restricted")
    assert (len(data.walks), data.source) == (2, source)
    assert ("M1-tf is the authors' file, but its nodes differ" in caplog.text) == (source == "custom")


def test_the_real_samples_arrive_whole(real_data, server):
    if not (real_data / "raw" / "A1b-tf").exists():
        pytest.skip("the sample A1b-tf is not in the data folder")
    server.files = {name: (real_data / "raw" / name).read_bytes() for name in ("D6-tf", "A1b-tf")}
    server.faults += ["cut", "altered", None, "cut"]
    assert len(labyrinth.load_cohort("unrestricted", mice={"D6": MICE["D6"]})) == 2
    download(f"{server.url}/A1b-tf", server.raw / "A1b-tf", git_blob_sha1(server.files["A1b-tf"]))
    assert {path.name: path.read_bytes() for path in server.raw.iterdir()} == server.files


def test_with_no_data_and_no_network_it_says_what_to_do():
    with pytest.raises(DownloadError) as caught:
        labyrinth.load_cohort("restricted")
    text = str(caught.value)
    assert all(part in text for part in ("github.com/markusmeister", "C9-tf", "labyrinth/raw", "env.data=simulated"))
    assert len(text.splitlines()) <= 5


def test_any_pinned_file_is_fetched_once_and_checked_each_time(server, tmp_path):
    given = "https://raw.githubusercontent.com/a/b/c/M1-tf", hashlib.sha256(CONTENT).hexdigest(), "study/one"
    assert fetch(*given) == fetch(*given) == tmp_path / "study" / "one" and server.asked == ["/a/b/c/M1-tf"]
    assert fetch(*given).read_bytes() == CONTENT
    fetch(*given).write_bytes(b"edited")
    with pytest.raises(InputError, match="not the file with that hash"):
        fetch(*given)
    assert (tmp_path / "study" / "one").read_bytes() == b"edited"


@pytest.mark.parametrize(
    ("sha256", "name", "cause"),
    [("0" * 64, "one", "wrong hash"), ("abc", "one", "64 hexadecimal"), ("0" * 64, "../one", "within the data folder")],
)
def test_a_fetch_that_is_wrong_keeps_nothing(server, tmp_path, sha256, name, cause):
    with pytest.raises(InputError, match=cause):
        fetch(f"{server.url}/M1-tf", sha256, name)
    assert not list(tmp_path.iterdir())
