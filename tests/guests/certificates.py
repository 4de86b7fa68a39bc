"""A certificate for a WinRM listener on loopback, and the authority that signed it."""

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_PEM = serialization.Encoding.PEM


def issue(
    path: Path,
    *,
    self_signed: bool = False,
    common_name: str = "guest",
    alternative_name: bool = True,
    expired: bool = False,
) -> tuple[str, bytes]:
    """Writes key and certificate to `path`. Returns the PEM to trust and the channel binding."""
    key = rsa.generate_private_key(65537, 2048)
    issuer = common_name if self_signed else "authority"
    issuer_key = key if self_signed else ec.generate_private_key(ec.SECP256R1())
    # An authority does not use SHA-256, so that a client must take the hash from the certificate.
    algorithm = hashes.SHA256() if self_signed else hashes.SHA384()
    now = datetime.datetime.now(datetime.UTC)

    def sign(
        name: str,
        public_key: ec.EllipticCurvePublicKey | rsa.RSAPublicKey,
        extensions: list[x509.ExtensionType],
        days_left: int,
    ) -> x509.Certificate:
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=public_key,
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=2),
            not_valid_after=now + datetime.timedelta(days=days_left),
        )
        for extension in extensions:
            builder = builder.add_extension(extension, False)
        return builder.sign(issuer_key, algorithm)

    is_authority = x509.BasicConstraints(True, None)
    # `openssl req -x509` marks a self-signed certificate as an authority.
    extensions: list[x509.ExtensionType] = [is_authority] if self_signed else []
    if alternative_name:
        address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        extensions.append(x509.SubjectAlternativeName([address]))
    leaf = sign(common_name, key.public_key(), extensions, -1 if expired else 1)
    trusted = leaf if self_signed else sign(issuer, issuer_key.public_key(), [is_authority], 1)
    private = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + leaf.public_bytes(_PEM))
    binding = b"tls-server-end-point:" + leaf.fingerprint(algorithm)
    return trusted.public_bytes(_PEM).decode(), binding
