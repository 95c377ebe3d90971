"""C2PA credentials, signed with a certificate that is made on the spot."""

import io
from datetime import UTC, datetime, timedelta

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from forgery_ray.images.provenance import OFFLINE

SOURCE_TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"


def signer(seconds=3600):
    root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    root, name = (x509.Name.from_rfc4514_string(f"CN={each},O=Tests") for each in ("root", "signer"))
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(root, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(seconds=seconds))
        .add_extension(x509.BasicConstraints(False, None), True)
        .add_extension(x509.KeyUsage(True, *[False] * 8), True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION]), False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()), False)
        .sign(root_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    return c2pa.Signer.from_callback(
        lambda content: key.sign(content, ec.ECDSA(hashes.SHA256())),
        c2pa.C2paSigningAlg.ES256,
        certificate.decode(),
    )


def signed(content, source="trainedAlgorithmicMedia", kind="image/jpeg", remote=None, part=None, by=None):
    """`part` is a signed JPEG that went into this image, and its relationship."""
    actions = [{"action": "c2pa.created", "digitalSourceType": SOURCE_TYPES + source}]
    manifest = {"assertions": [{"label": "c2pa.actions", "data": {"actions": actions}}]}
    output = io.BytesIO()
    with c2pa.Builder(manifest, context=c2pa.Context.from_dict(OFFLINE)) as builder:
        if part:
            builder.add_ingredient(
                {"title": "part", "relationship": part[1]}, "image/jpeg", io.BytesIO(part[0])
            )
        if remote:
            builder.set_no_embed()
            builder.set_remote_url(remote)
        builder.sign(by or signer(), kind, io.BytesIO(content), output)
    return output.getvalue()
