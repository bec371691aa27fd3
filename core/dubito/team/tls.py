"""The server's own certificate, and a connection that trusts that one alone."""

import ssl
from base64 import urlsafe_b64encode
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dubito.errors import DubitoError, StorageError
from dubito.saving import replacing_privately
from dubito.team.invitation import Invitation

KEY_FILE = "server-key.pem"
_CONNECT_SECONDS = 5
_VALID = datetime(2020, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
"""It is trusted by its fingerprint, so a laptop's wrong clock must not matter."""


class ImpostorError(DubitoError):
    """The certificate is not the one that the invitation names."""


def key_file(study_folder: Path) -> Path:
    """The private key with its certificate, made when it is first needed. No pack holds it."""
    path = study_folder / KEY_FILE
    if not path.exists():
        try:
            replacing_privately(path, _new_key_and_certificate())
        except OSError as error:
            raise StorageError(f"The server’s key cannot be saved: {error.strerror}.") from error
    return path


def own_fingerprint(study_folder: Path) -> str:
    try:
        return _fingerprint(key_file(study_folder).read_bytes())
    except (OSError, ValueError) as error:
        raise StorageError(
            f"The file “{KEY_FILE}” in the study’s folder cannot be read. If you delete it, a new "
            "one is made, and every member needs a new invitation."
        ) from error


def pinned_context(invitation: Invitation) -> ssl.SSLContext:
    """Nothing is sent before the fingerprint matches. Raises OSError if nobody answers."""
    address = invitation.host, invitation.port
    certificate = ssl.get_server_certificate(address, timeout=_CONNECT_SECONDS)
    if _fingerprint(certificate.encode()) != invitation.fingerprint:
        raise ImpostorError(
            f"The computer at {invitation.address} is not the one that made your invitation, or "
            "is sharing another study. Nothing was sent to it. Ask the study’s owner."
        )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.load_verify_locations(cadata=certificate)
    return context


def _fingerprint(pem: bytes) -> str:
    digest = x509.load_pem_x509_certificate(pem).fingerprint(hashes.SHA256())
    return urlsafe_b64encode(digest).rstrip(b"=").decode()


def _new_key_and_certificate() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Dubito")])
    unsigned = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), *_VALID
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, form, serialization.NoEncryption())
    return secret + unsigned.sign(key, hashes.SHA256()).public_bytes(pem)
