"""A kubeconfig gets in wherever kubectl gets in with it, and for as long."""

import asyncio
import base64
import json
import ssl
import tempfile
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from kubexpu.errors import KubexpuError
from kubexpu.kube.api import ApiError, connect
from kubexpu.kube.credentials import RENEW_SECONDS

PEM = serialization.Encoding.PEM


class HastyLoop(asyncio.SelectorEventLoop):
    skipped = 0

    def time(self):
        return super().time() + self.skipped


def run(coroutine):
    with asyncio.Runner(loop_factory=HastyLoop) as runner:
        return runner.run(coroutine)


def a_while_passes():
    asyncio.get_running_loop().skipped += RENEW_SECONDS


@asynccontextmanager
async def echoing(path, user, tls=None, **cluster):
    """Writes a kubeconfig for a server that tells each caller what it sent."""

    async def echo(request):
        return web.json_response({"sent": request.headers.get("Authorization"), "to": path.name})

    server = RawTestServer(echo)
    await server.start_server(ssl=tls)
    cluster = {"server": str(server.make_url(""))} | cluster
    config = {
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
    path.write_text(json.dumps(config))
    try:
        yield path
    finally:
        await server.close()


async def sent(api):
    return (await api.get("/"))["sent"]


def plugins_answer(token):
    status = {"token": token, "expirationTimestamp": "2020-01-01T00:00:00Z"}
    version = "client.authentication.k8s.io/v1"
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


@pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
@pytest.mark.parametrize("source", ["file", "plugin"])
def test_a_token_is_renewed_and_kept_while_that_fails(tmp_path, source):
    file = tmp_path / "token"
    if source == "file":
        user, spelt = {"tokenFile": str(file)}, "{}\n".format
    else:
        plugin = {"command": "cat", "args": [str(file)]}
        user = {"exec": plugin | {"apiVersion": "client.authentication.k8s.io/v1"}}
        spelt = plugins_answer

    async def ask_now_and_later():
        file.write_text(spelt("first"))
        async with echoing(tmp_path / "config", user) as path, connect(path) as api:
            file.write_text(spelt("second"))
            assert await sent(api) == "Bearer first"
            a_while_passes()
            assert await asyncio.gather(sent(api), sent(api)) == ["Bearer second"] * 2
            file.unlink()
            a_while_passes()
            assert await sent(api) == "Bearer second"

    run(ask_now_and_later())


def test_the_variable_names_the_cluster_in_a_pod_too(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    async def ask():
        async with echoing(tmp_path / "config", {"token": "mine"}), connect() as api:
            return await sent(api)

    assert run(ask()) == "Bearer mine"


def test_a_proxy_is_used_or_refused_and_never_passed_over(tmp_path):
    async def ask(scheme):
        async with echoing(tmp_path / "proxy", {}) as proxy:
            url = json.loads(proxy.read_text())["clusters"][0]["cluster"]["server"]
            through = {"proxy-url": url.replace("http", scheme)}
            async with echoing(tmp_path / "config", {}, **through) as path, connect(path) as api:
                return (await api.get("/"))["to"]

    assert run(ask("http")) == "proxy"
    with pytest.raises(KubexpuError, match="proxy-url must start with http"):
        run(ask("socks5"))


def issue(name, issuer=None, *, authority=True):
    """With no key usage and no key identifiers, like the authority of an older cluster."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signers_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    certificate = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(hours=1))
        .add_extension(x509.BasicConstraints(authority, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    )
    return certificate.sign(signers_key, hashes.SHA256()), key


def identity(name, issuer):
    """A certificate and its key, in PEM."""
    certificate, key = issue(name, issuer, authority=False)
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(PEM), secret


def servers_tls(directory, issuer):
    (directory / "api.pem").write_bytes(b"".join(identity("api", issuer)))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(directory / "api.pem")
    return tls


def test_no_copy_of_an_inline_key_stays_on_disk(tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    authority = issue("cluster")
    trusted, tls = authority[0].public_bytes(PEM), servers_tls(tmp_path, authority)
    tls.load_verify_locations(cadata=trusted.decode())
    tls.verify_mode = ssl.CERT_REQUIRED
    inline = [base64.b64encode(each).decode() for each in (*identity("me", authority), trusted)]
    user = {"client-certificate-data": inline[0], "client-key-data": inline[1]}
    cluster = {"certificate-authority-data": inline[2], "tls-server-name": "api"}

    async def ask():
        async with echoing(tmp_path / "config", user, tls, **cluster) as path, connect(path) as api:
            return (await api.get("/"))["to"], list(scratch.iterdir())

    assert run(ask()) == run(ask()) == ("config", [])


def test_an_authority_need_be_no_root_and_a_stranger_is_still_refused(tmp_path):
    intermediate = issue("cluster", issue("company"))
    tls = servers_tls(tmp_path, intermediate)

    async def ask(trusted, name="api"):
        (tmp_path / "ca.crt").write_bytes(trusted[0].public_bytes(PEM))
        cluster = {"certificate-authority": str(tmp_path / "ca.crt"), "tls-server-name": name}
        async with (
            echoing(tmp_path / "config", {"token": "mine"}, tls, **cluster) as path,
            connect(path) as api,
        ):
            return await sent(api)

    assert run(ask(intermediate)) == "Bearer mine"
    for mistake in ((issue("cluster"),), (intermediate, "another")):
        with pytest.raises(ApiError, match="certificate verify failed"):
            run(ask(*mistake))
