"""The TLS certificate: the user's, or a self-signed one that names our addresses."""

import datetime
import hashlib
import ipaddress
import shutil
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path

from franka_sim._errors import SetupError
from franka_sim._paths import cache_dir


def server_context(hosts: Sequence[str], cert: Path | None, key: Path | None) -> tuple[ssl.SSLContext, Path]:
    """Returns the certificate's path too, which clients can give to REQUESTS_CA_BUNDLE."""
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
    """Kept in the cache, so that a client which trusts it once goes on trusting it."""
    folder = cache_dir() / f"certificate-{hashlib.sha256(' '.join(hosts).encode()).hexdigest()[:8]}"
    if not folder.is_dir():
        draft = Path(tempfile.mkdtemp(dir=folder.parent))  # only its owner can enter it
        cert, key = _generate(hosts)
        (draft / "cert.pem").write_bytes(cert)
        (draft / "key.pem").write_bytes(key)
        try:
            draft.rename(folder)
        except OSError:  # another server made one meanwhile
            shutil.rmtree(draft)
    return folder / "cert.pem", folder / "key.pem"


def _generate(hosts: Sequence[str]) -> tuple[bytes, bytes]:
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
    return cert.public_bytes(pem), key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
