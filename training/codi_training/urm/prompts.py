"""The sentences that tell a language teacher about a kind."""

from pathlib import Path

from codi_training.data.samples import read_json

TEMPLATES = (
    "A photo of a {kind}.",
    "A photo of {count} {kind}.",
    "A bad photo of a {kind}.",
    "A photo of many {kind}.",
    "A low resolution photo of the {kind}.",
    "A photo of a hard to see {kind}.",
    "A cropped photo of a {kind}.",
    "A blurry photo of a {kind}.",
    "A good photo of a {kind}.",
)
DESCRIPTIONS = 4


class Prompts:
    def __init__(self, path: Path | None = None) -> None:
        """`path` is a JSON object with a list of descriptions for each kind."""
        known = read_json(path) if path else {}
        if not isinstance(known, dict) or not all(map(_is_sentences, known.values())):
            raise SystemExit(f"{path} must be a JSON object with a list of sentences for each class name")
        self.descriptions: dict[str, list[str]] = {
            _plain(kind): sentences for kind, sentences in known.items()
        }

    def describes(self, kind: str) -> bool:
        return _plain(kind) in self.descriptions

    def __call__(self, kind: str, count: int) -> list[str]:
        described = self.descriptions.get(_plain(kind), [])
        # The authors' lists hold five answers to each of four questions.
        spread = described[:: max(len(described) // DESCRIPTIONS, 1)][:DESCRIPTIONS]
        return [template.format(kind=_plain(kind), count=count) for template in TEMPLATES] + spread


def _is_sentences(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(sentence, str) for sentence in value)


def _plain(kind: str) -> str:
    return " ".join(kind.replace("_", " ").lower().split())
