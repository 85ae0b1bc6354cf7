"""Certificate authorities for the lab's servers, and for `inspection.ca`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
Days = tuple[float, float]  # the start and end of a validity, from now

_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


@dataclass
class Issued:
    """A certificate and its key, in PEM files."""

    certificate: Path
    key: Path
    name: x509.Name
    private_key: Key

    def issue(self, stem: Path, names: Iterable[str], days: Days = (-1, 30)) -> "Issued":
        """A server's certificate, in STEM.crt and STEM.key."""
        alternatives = x509.SubjectAlternativeName([x509.DNSName(name) for name in names])
        return _make(stem, self, ec.generate_private_key(ec.SECP256R1()), days, [alternatives])


def make_authority(
    stem: Path, parent: Issued | None = None, days: Days = (-400, 3650), use_rsa: bool = False
) -> Issued:
    """A root, or an intermediate under `parent`, in STEM.crt and STEM.key."""
    key: Key = (
        rsa.generate_private_key(65537, 2048)
        if use_rsa
        else ec.generate_private_key(ec.SECP256R1())
    )
    return _make(stem, parent, key, days, [x509.BasicConstraints(True, None), _SIGNS_CERTIFICATES])


def _make(
    stem: Path, issuer: Issued | None, key: Key, days: Days, critical: list[x509.ExtensionType]
) -> Issued:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Lab {stem.name}")])
    made = Issued(Path(f"{stem}.crt"), Path(f"{stem}.key"), name, key)
    issuer = issuer or made
    start, end = (datetime.now(timezone.utc) + timedelta(each) for each in days)
    builder = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(issuer.name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.private_key.public_key()),
            False,
        )
    )
    for extension in critical:
        builder = builder.add_extension(extension, True)
    certificate = builder.sign(issuer.private_key, hashes.SHA256())
    made.certificate.write_bytes(certificate.public_bytes(_PEM))
    made.key.touch(0o600)
    plain = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    made.key.write_bytes(key.private_bytes(_PEM, *plain))
    return made
