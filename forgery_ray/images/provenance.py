"""What a file says of its own origin: C2PA credentials, and IPTC's digital source type."""

import functools
import io
import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

# The type of the box that holds the credentials, in every container.
CREDENTIALS_BOX = b"c2pa\x00\x11\x00\x10\x80\x00\x00\xaa\x00\x38\x9b\x71"
BY_AI = r"(?:https?://cv\.iptc\.org/newscodes/digitalsourcetype/)?(?:compositeWith)?trainedAlgorithmicMedia\b"
XMP_BY_AI = re.compile(
    rf"""DigitalSource(?:File)?Type\s*(?:(?:rdf:resource\s*)?=\s*["']|>)\s*{BY_AI}""".encode(), re.IGNORECASE
)
# These say who signed and when, not that anything has changed since.
HARMLESS_FAILURES = {"signingCredential.untrusted", "signingCredential.expired"}
OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "core": {"decode_identity_assertions": False, "allowed_network_hosts": []},
}


class Credentials(NamedTuple):
    state: Literal["none", "valid", "invalid"]
    declare_ai: bool = False

    @property
    def prove_ai(self) -> bool:
        return self.state == "valid" and self.declare_ai


ABSENT, DAMAGED = Credentials("none"), Credentials("invalid")


def xmp_declares_ai(xmp: bytes) -> bool:
    return bool(XMP_BY_AI.search(xmp))


def may_have_credentials(content: bytes) -> bool:
    return CREDENTIALS_BOX in content


def read_credentials(content: bytes) -> Credentials:
    """Only those inside the file. No address that it names is fetched."""
    if not may_have_credentials(content):
        return ABSENT
    import c2pa

    try:
        with c2pa.Reader(None, io.BytesIO(content), context=_offline_context()) as reader:
            store = json.loads(reader.json())
        results = store["validation_results"]["activeManifest"]
        is_intact = "claimSignature.validated" in _codes(results["success"]) and (
            _codes(store.get("validation_status", [])) | _codes(results["failure"]) <= HARMLESS_FAILURES
        )
        return Credentials("valid" if is_intact else "invalid", any(map(_declares_ai, _history(store))))
    except c2pa.C2paError.ManifestNotFound:
        return ABSENT
    except Exception:  # Whatever is wrong with its credentials, the image is still scored.
        return DAMAGED


@functools.cache
def _offline_context() -> Any:
    import c2pa

    return c2pa.Context.from_dict(OFFLINE)


def _codes(statuses: list[dict[str, Any]]) -> set[str]:
    return {status["code"] for status in statuses}


def _history(store: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The manifests of this image and of those that it was made from."""
    unseen, labels = dict(store["manifests"]), [store["active_manifest"]]
    for label in labels:
        if manifest := unseen.pop(label, None):
            yield manifest
            labels.extend(
                part.get("active_manifest") for part in filter(_counts, manifest.get("ingredients", []))
            )


def _counts(ingredient: dict[str, Any]) -> bool:
    """Not a mere input to a tool, nor a part whose own credentials were broken when it went in."""
    failures = ingredient.get("validation_results", {}).get("activeManifest", {}).get("failure", [])
    is_intact = _codes([*failures, *ingredient.get("validation_status", [])]) <= HARMLESS_FAILURES
    return is_intact and ingredient.get("relationship") != "inputTo"


def _declares_ai(manifest: dict[str, Any]) -> bool:
    return any(
        re.match(BY_AI, str(action.get("digitalSourceType")), re.IGNORECASE)
        for assertion in manifest.get("assertions", [])
        if assertion["label"].startswith("c2pa.actions")
        for action in assertion["data"].get("actions", [])
    )
