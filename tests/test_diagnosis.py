"""A failed set-up names its cause. The failures are pip's and uv's own, against a local server."""

import os
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from uv import find_uv_bin

from plugin.diagnosis import cause_of

INSTALLERS = {
    "pip": [sys.executable, "-m", "pip", "--isolated", "install", "--dry-run", "--retries=1", "--no-input"],
    "uv": [find_uv_bin(), "pip", "install", "--dry-run", "--no-cache", f"--python={sys.executable}"],
}


@contextmanager
def server(status, certificate=None):
    """Answer every request with this status, as an index or as a proxy, and yield the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        do_CONNECT = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            running.socket = context.wrap_socket(running.socket, server_side=True)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


def cause(installer, index, **variables):
    own = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    own |= {"UV_HTTP_RETRIES": "0", "PIP_CONFIG_FILE": os.devnull}
    command = [*INSTALLERS[installer], f"--index-url={index}", "absent-package"]
    done = subprocess.run(command, env=own | variables, capture_output=True, text=True)
    assert done.returncode
    return cause_of(done.stderr)


@pytest.mark.parametrize("installer", INSTALLERS)
def test_an_absent_package_is_not_blamed_on_the_network(installer):
    with server(404) as address:
        assert "no ready-made build" in cause(installer, f"http://{address}")
    assert "can't be reached" in cause(installer, f"http://{address}")


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_proxy_that_wants_a_login_is_named(installer):
    with server(407) as address:
        assert "proxy asks for a login" in cause(
            installer, f"https://{address}", https_proxy=f"http://{address}"
        )


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_companys_own_certificate_is_named(installer, tmp_path):
    pem = tmp_path / "company.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run(request, check=True, capture_output=True)
    with server(404, pem) as address:
        assert "certificate is not trusted" in cause(installer, f"https://{address}")


def test_an_index_that_wants_a_login_is_named():
    with server(401) as address:
        assert "refused the request" in cause("uv", f"http://{address}")


@pytest.mark.parametrize(
    ("output", "wanted"),
    [
        ("Failed to download `scipy`: No space left on device (os error 28)", "disk is full"),
        ("ImportError: DLL load failed while importing onnxruntime_pybind11_state", "Visual C++"),
        ("failed to remove directory: Access is denied. (os error 5)", "permissions"),
        ("The file is being\n  used by another process. (os error 32)", "in use"),
        ("Downloading scipy (407 KiB)\nSegmentation fault", "own words"),
    ],
)
def test_other_causes_are_named_and_none_is_guessed(output, wanted):
    assert wanted in cause_of(output)
