"""A certificate for a WinRM listener on loopback, and the authority that signed it."""

import datetime
import ipaddress
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

_PEM = serialization.Encoding.PEM


def issue(path: Path) -> tuple[str, bytes]:
    """Writes key and certificate to `path`. Returns the authority's PEM and the channel binding."""
    authority_key = ec.generate_private_key(ec.SECP256R1())
    key = rsa.generate_private_key(65537, 2048)
    now = datetime.datetime.now(datetime.UTC)

    def sign(
        name: str,
        public_key: ec.EllipticCurvePublicKey | rsa.RSAPublicKey,
        extension: x509.ExtensionType,
    ) -> x509.Certificate:
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=public_key,
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=1),
            not_valid_after=now + datetime.timedelta(days=1),
        )
        # Not SHA-256, so that a client must take the binding's hash from the certificate.
        return builder.add_extension(extension, False).sign(authority_key, hashes.SHA384())

    authority = sign("authority", authority_key.public_key(), x509.BasicConstraints(True, None))
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    leaf = sign("guest", key.public_key(), x509.SubjectAlternativeName([address]))
    private = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + leaf.public_bytes(_PEM))
    binding = b"tls-server-end-point:" + leaf.fingerprint(hashes.SHA384())
    return authority.public_bytes(_PEM).decode(), binding
