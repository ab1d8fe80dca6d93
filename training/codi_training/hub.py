"""Files from the Hugging Face hub, optionally pinned by revision and SHA-256."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download

CHUNK_BYTES = 1 << 20


def download(repository: str, name: str, revision: str | None = None, sha256: str | None = None) -> Path:
    try:
        path = Path(hf_hub_download(repository, name, revision=revision))
    except (OSError, ValueError) as error:
        raise SystemExit(
            f"{repository} is not on this machine, and fetching its {name} failed: {error}"
        ) from error
    if sha256 and sha256_of(path) != sha256:
        raise SystemExit(f"{path.resolve()} is damaged: delete it, and it will be downloaded again")
    return path


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
