"""Checking a PDF, removing its metadata and drawing its pages, with the images extra."""

import io
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from induct_learn.core.errors import InductLearnError, require
from induct_learn.core.media.pixels import LONGEST_SIDE, Encoded, blank_metadata, encoded

require("images", "Reading an image or a PDF", "pypdf", "pypdfium2")

import pypdf  # noqa: E402
import pypdfium2 as pdfium  # noqa: E402

MAX_PAGES = 25  # so that three examples and a question fit in one request
PIXELS_PER_POINT = 150 / 72
END_WITHIN_BYTES = 4096
# XMP, an editor's private data, dates, and attached files, on whichever object they are.
METADATA = ("/Metadata", "/PieceInfo", "/LastModified", "/CreationDate", "/EmbeddedFiles", "/EF")

_one_at_a_time = threading.Lock()  # PDFium is not safe in threads


def cleaned(data: bytes, name: str) -> tuple[bytes, int]:
    """Give the PDF without its metadata and earlier revisions, and the number of its pages."""
    if not data.startswith(b"%PDF-"):
        raise InductLearnError(f"{name} is not a PDF. Export it as one.")
    encrypted = InductLearnError(f"{name} is encrypted. Save a copy with no password or lock.")
    broken = InductLearnError(f"{name} is corrupt or cut short. Export it again.")
    # PDFium would open the start of a download, and show blank pages for the rest.
    if b"%%EOF" not in data.rstrip(b"\0")[-END_WITHIN_BYTES:]:
        raise broken
    try:
        with _one_at_a_time, closing(pdfium.PdfDocument(data)) as pdf:
            if pdfium.raw.FPDF_GetSecurityHandlerRevision(pdf) != -1:  # it opens, but is locked
                raise encrypted
            if (count := len(pdf)) > MAX_PAGES:
                raise InductLearnError(
                    f"{name} has {count:,} pages, and the limit is {MAX_PAGES}. "
                    "Keep only the pages that matter."
                )
            for page in pdf:
                page.close()
            pdf.save(repaired := io.BytesIO())  # pypdf forgives less than PDFium
        return _without_metadata(repaired), count
    except (pdfium.PdfiumError, pypdf.errors.PyPdfError, RecursionError) as error:
        locks = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise (encrypted if getattr(error, "err_code", None) in locks else broken) from None


def _without_metadata(file: io.BytesIO) -> bytes:
    reader = pypdf.PdfReader(file)
    waiting: list[Any] = [reader.trailer]
    seen = set()
    while waiting:
        item = waiting.pop().get_object()
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            waiting += _stripped(item).values() if isinstance(item, dict) else item
    # A clone holds only the objects that something still refers to.
    pypdf.PdfWriter(clone_from=reader, keep_initial_header=True).write(file := io.BytesIO())
    return file.getvalue()


def _stripped(item: Any) -> Any:
    keys = list(METADATA)
    if "/Root" in item:
        keys += ("/Info", "/ID")
    if "/Rect" in item and item.get("/Subtype") != "/Widget":
        keys += ("/T", "/M")  # a comment's author and date. A form's field has its name in /T
    for key in keys:
        item.pop(key, None)
    if "/DCTDecode" in str(item.get("/Filter")):  # a scanner's or a phone's JPEG, embedded whole
        item._data = blank_metadata(item._data)
    return item


def drawn_pages(data: bytes) -> Iterator[Encoded]:
    with _one_at_a_time, closing(pdfium.PdfDocument(data)) as pdf:
        pdf.init_forms()  # or what was filled in is not drawn
        for page in pdf:
            scale = min(PIXELS_PER_POINT, LONGEST_SIDE / max(page.get_size()))
            with closing(page), closing(page.render(scale)) as bitmap:
                yield encoded(bitmap.to_pil(), is_photo=True)
