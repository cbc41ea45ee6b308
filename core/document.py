"""A PDF, with none of its metadata."""

from dataclasses import dataclass
from typing import Self

from induct_learn.core.image import Image
from induct_learn.core.media import Media

TOKENS_PER_PAGE = 3000  # its text, and a picture of it
MOST_PASSES = 8


@dataclass(frozen=True)
class Document(Media):
    page_count: int

    kind = "document"
    noun = "document"
    max_bytes = 50 * 2**20

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        from induct_learn.core.pdf import cleaned

        # Rewriting also merges equal objects, so the bytes settle only after a pass or two.
        for _ in range(MOST_PASSES):
            before, (data, pages) = data, cleaned(data, name)
            if data == before:
                break
        return cls(data, "pdf", pages)

    def as_images(self) -> list[Image]:
        from induct_learn.core.pdf import drawn_pages

        return [Image(*page) for page in drawn_pages(self.data)]

    @property
    def tokens(self) -> float:
        return self.pages * TOKENS_PER_PAGE

    @property
    def pages(self) -> int:
        return self.page_count

    def __str__(self) -> str:
        return f"[{self.pages}-page PDF]"
