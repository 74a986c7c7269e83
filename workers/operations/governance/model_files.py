"""Whether a model's files are all there, judged without loading the model."""

import hashlib
import json
from collections.abc import Mapping

from knockon.modelling.files import MANIFEST, SEAL


def flaw(files: Mapping[str, bytes]) -> str | None:
    """The first thing that is wrong with the files of a model's folder."""
    if MANIFEST not in files:
        return f"{MANIFEST} is missing" if files else "it has no files"
    found = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    if SEAL in files and files[SEAL] != found[MANIFEST].encode():
        return f"{MANIFEST} or {SEAL} is damaged"
    try:
        wanted = json.loads(files[MANIFEST]).get("checksums", {})
    except ValueError:
        return f"{MANIFEST} is damaged"
    for name, checksum in wanted.items():
        if found.get(name) != checksum:
            return f"{name} is {'damaged' if name in found else 'missing'}"
    return None
