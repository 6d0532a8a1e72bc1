"""The real uv builds from an index on loopback, which has its own certificate authority and wants a login."""

import base64
import datetime
import hashlib
import http.server
import ipaddress
import ssl
import subprocess
import sys
import sysconfig
import threading
import venv
import zipfile
from functools import partial
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rig.sandbox import write
from spotter_relay.environment import Environment

pytestmark = pytest.mark.slow

LOGIN = "token-as-name:hunter2"


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.headers["User-Agent"].partition("/")[0], self.path.split("/")[1]))
        if self.headers["Authorization"] == f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            super().do_GET()
        else:
            self.send_error(401)

    def log_message(self, *arguments):
        pass


def write_certificates(folder):
    """Write an authority's certificate, and the key and certificate that it gives the server."""
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.datetime.now(datetime.UTC)
    day = datetime.timedelta(days=1)

    def sign(name, extension):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "authority"))
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - day, now + day)
        signed = builder.add_extension(extension, critical=False).sign(key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    authority = sign("authority", x509.BasicConstraints(ca=True, path_length=None))
    server = sign("index", x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]))
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return write(folder / "authority.pem", authority), write(folder / "server.pem", secret + server)


def write_wheel(folder):
    """Write a package that lends the worker this test's own packages."""
    wheel = write(folder / "lent_packages-1-py3-none-any.whl", "")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("lent.pth", sysconfig.get_path("purelib"))
        archive.writestr("lent_packages-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lent-packages\nVersion: 1")
        archive.writestr("lent_packages-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("lent_packages-1.dist-info/RECORD", "")
    return wheel


@pytest.fixture
def index(box, plugin):
    """Serves the one requirement under /pips and /uvs, and nothing under /empty."""
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    served = box.root / "served"
    wheel = write_wheel(served / "pips" / "lent-packages")
    (served / "uvs").symlink_to(served / "pips")
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    write(plugin / "mcp_server" / "requirements.txt", f"lent-packages==1 --hash=sha256:{digest}\n")
    write(plugin / "mcp_server" / "requirements-arm.txt", "")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        server.authority, identity = write_certificates(box.root)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.url = f"https://{LOGIN}@127.0.0.1:{server.server_port}"
        server.wheels = wheel.parent
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def build(box, plugin):
    def run(**env):
        command = ["python3", "-I", "-S", plugin / "mcp_server" / "launch.py", "--build", box.spotter_home]
        subprocess.run(command, env=box.env | env, cwd=box.project, capture_output=True, check=False)
        built = Environment(box.spotter_home)
        assert not any(secret in built.log.read_text() for secret in LOGIN.split(":"))
        return built

    return run


def configure_pip(box, settings):
    write(box.home / ".config" / "pip" / "pip.conf", f"[global]\n{settings}\n")


def assert_built_by_uv(built):
    assert built.is_ready(), built.log.read_text()
    assert "-m pip" not in built.log.read_text(), built.log.read_text()


@pytest.mark.parametrize("has_pip", [True, False])
@pytest.mark.parametrize("is_in_file", [True, False])
def test_uv_uses_pips_index_and_certificate(box, index, build, has_pip, is_in_file):
    if not has_pip:
        venv.create(box.root / "bare", symlinks=True)
        box.env["PATH"] = f"{box.root / 'bare' / 'bin'}:{box.bin}"
    write(box.project / "uv.toml", f'index-url = "{index.url}/uvs"')  # A project has no say.
    if is_in_file:
        configure_pip(box, f"index-url = {index.url}/pips\ncert = {index.authority}")
    else:
        configure_pip(box, f"index-url = {index.url}/empty")
        box.env |= {"PIP_INDEX_URL": f"{index.url}/pips", "PIP_CERT": str(index.authority)}
    assert_built_by_uv(build())
    assert set(index.requests) == {("uv", "pips")}


def test_uv_uses_pips_extra_indexes_and_trusted_host(box, index, build):
    extra = f"extra-index-url =\n  {index.url}/empty/too\n  {index.url}/pips"
    configure_pip(box, f"index-url = {index.url}/empty\n{extra}\ntrusted-host = 127.0.0.1")
    assert_built_by_uv(build())


def test_uv_uses_pips_folder_of_wheels(box, index, build):
    configure_pip(box, f"no-index = true\nfind-links = {index.wheels}\nindex-url = {index.url}/pips")
    assert_built_by_uv(build())
    assert index.requests == []


@pytest.mark.parametrize("setting", [None, '[[index]]\nurl = "{}"\ndefault = true', '[pip]\nindex-url = "{}"'])
def test_uvs_own_index_comes_first(box, index, build, setting):
    configure_pip(box, f"index-url = {index.url}/pips")
    if setting:
        write(box.home / ".config" / "uv" / "uv.toml", setting.format(f"{index.url}/uvs"))
    else:
        box.env["UV_INDEX_URL"] = f"{index.url}/uvs"
    assert_built_by_uv(build(SSL_CERT_FILE=str(index.authority)))
    assert set(index.requests) == {("uv", "uvs")}


def test_an_index_that_is_not_trusted_is_not_used_and_its_login_is_not_logged(box, index, build):
    configure_pip(box, f"index-url = {index.url}/pips\nretries = 0")
    built = build(UV_HTTP_RETRIES="0")
    assert (built.is_ready(), index.requests) == (False, [])
    assert "****@127.0.0.1" in built.log.read_text()
