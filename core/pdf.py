"""Checking a PDF and drawing its pages with PDFium, from the images extra."""

import threading
from contextlib import closing

from induct_learn.core.errors import InductLearnError
from induct_learn.core.extras import require
from induct_learn.core.pixels import LONGEST_SIDE, Encoded, encoded

require("images", "Reading an image or a PDF", "pypdfium2")

import pypdfium2 as pdfium  # noqa: E402

MAX_PAGES = 25  # so that three examples and a question fit in one request
PIXELS_PER_POINT = 150 / 72
END_WITHIN_BYTES = 4096

_one_at_a_time = threading.Lock()  # PDFium is not safe in threads


def count_pages(data: bytes, name: str) -> int:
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
    except pdfium.PdfiumError as error:
        locks = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        raise (encrypted if error.err_code in locks else broken) from None
    return count


def drawn_pages(data: bytes) -> list[Encoded]:
    with _one_at_a_time, closing(pdfium.PdfDocument(data)) as pdf:
        pdf.init_forms()  # or what was filled in is not drawn
        return [_drawn(page) for page in pdf]


def _drawn(page: pdfium.PdfPage) -> Encoded:
    scale = min(PIXELS_PER_POINT, LONGEST_SIDE / max(page.get_size()))
    with closing(page), closing(page.render(scale)) as bitmap:
        return encoded(bitmap.to_pil(), is_photo=True)
