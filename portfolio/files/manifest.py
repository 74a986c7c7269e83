"""`knockon.json`: what an exported folder says about itself, so that it loads back equal."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import refusal
from knockon.portfolio.money import Money
from knockon.portfolio.tables import Kind, Kinds

MANIFEST = "knockon.json"


@dataclass(frozen=True)
class Manifest:
    """With `escaped`, text is taken as it stands, less one leading apostrophe in a text file."""

    kinds: Kinds = field(default_factory=dict)
    escaped: bool = False
    synthetic: bool = False
    money: Money = field(default_factory=Money)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            with (folder / MANIFEST).open("rb") as file:
                content = json.loads(file.read(limits.MANIFEST_BYTES))
            kinds = {
                table: {column: Kind(kind) for column, kind in columns.items()}
                for table, columns in content.get("kinds", {}).items()
            }
            money = Money.from_dict(content.get("money", {}))
        except (OSError, ValueError, TypeError, AttributeError, RecursionError):
            raise refusal(
                MANIFEST, "cannot be read as Knockon wrote it. Export again, or delete it."
            ) from None
        return cls(kinds, content.get("escaped") is True, content.get("synthetic") is True, money)

    def write(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=1, ensure_ascii=False)
        (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
