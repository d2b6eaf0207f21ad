"""The TLS certificate: the user's, or a self-signed one that names our addresses."""

import datetime
import hashlib
import ipaddress
import ssl
from collections.abc import Sequence
from pathlib import Path

from franka_sim._util.cache import Files, cache_dir, cached_folder
from franka_sim._util.errors import SetupError


def server_context(hosts: Sequence[str], cert: Path | None, key: Path | None) -> tuple[ssl.SSLContext, Path]:
    """A TLS context for these hosts, and its certificate's path, which clients can give to REQUESTS_CA_BUNDLE."""
    if cert is None:
        cert, key = _self_signed(sorted({"127.0.0.1", *hosts}))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise SetupError(
            f"cannot use the certificate {cert} with the key {key or 'in the same file'}: {error.strerror}. "
            "They must be a matching pair of PEM files, and the key must have no password."
        ) from None
    return context, cert


def _self_signed(hosts: Sequence[str]) -> tuple[Path, Path]:
    """A certificate and its key. They are kept in the cache, so that a client which trusts them once goes on."""
    name = f"certificate-{hashlib.sha256(' '.join(hosts).encode()).hexdigest()[:8]}"
    folder = cached_folder(name, lambda: _intact_pair(name) or _generate(hosts), private=True)
    return folder / "cert.pem", folder / "key.pem"


def _intact_pair(name: str) -> Files | None:
    """The pair in a cache entry that lacks a valid checksum, if its own signature and key show that it is whole."""
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization

    if not (root := cache_dir()):
        return None
    try:
        files = {file: (root / name / file).read_bytes() for file in ("cert.pem", "key.pem")}
        cert = x509.load_pem_x509_certificate(files["cert.pem"])
        cert.verify_directly_issued_by(cert)
        key = serialization.load_pem_private_key(files["key.pem"], None)
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(root / name / "cert.pem", root / name / "key.pem")
        return files if key.public_key() == cert.public_key() else None
    except Exception:  # each kind of damage has an error of its own
        return None


def _generate(hosts: Sequence[str]) -> Files:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "franka-rig-sim")])
    names = [x509.DNSName("localhost"), *(x509.IPAddress(ipaddress.ip_address(host)) for host in hosts)]
    now = datetime.datetime.now(datetime.UTC)
    cert = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"cert.pem": cert.public_bytes(pem), "key.pem": secret}
