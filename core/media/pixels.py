"""Decoding and encoding images with Pillow, from the images extra."""

import io
from contextlib import suppress

import numpy as np

from induct_learn.core.errors import InductLearnError, require
from induct_learn.core.media.kinds import MAX_REQUEST_BYTES

require("images", "Reading an image or a PDF", "PIL")

from PIL import Image, ImageOps, JpegImagePlugin, UnidentifiedImageError  # noqa: E402

# Named, because for some of its other formats Pillow starts a program.
FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
MAX_PIXELS = 80_000_000
LONGEST_SIDE = 2000
NARROWEST_READABLE = 400
MOST_BYTES = MAX_REQUEST_BYTES // 4  # so that three examples and a question fit in one request
JPEG_QUALITIES = (90, 75, 50)
BACKGROUNDS = (255, 0, 128)  # the greys that may go behind a clear picture, the best first

Encoded = tuple[bytes, str, int, int]  # the data, its format, its width and its height


def cleaned(data: bytes, name: str) -> Encoded:
    """Keep only the pixels, the right way up. A file that is that already is left as it is."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as picture:
            _refuse_unfit(picture, name)
            if _is_clean(picture, data):
                picture.load()  # finds damage that the header hides
                return data, str(picture.format).lower(), *picture.size
            is_photo = picture.format in ("JPEG", "MPO", "AVIF")
            if (shrink := max(picture.size) / LONGEST_SIDE) > 1:  # a JPEG then decodes faster
                picture.draft(None, (int(picture.width / shrink), int(picture.height / shrink)))
            return encoded(_flat(ImageOps.exif_transpose(picture)), is_photo)
    except UnidentifiedImageError:
        raise InductLearnError(
            f"{name} is not a PNG, JPEG, WebP, AVIF, GIF, BMP or TIFF image. Export it as one."
        ) from None
    except Image.DecompressionBombError:
        raise InductLearnError(
            f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError):  # each decoder has its own
        raise InductLearnError(f"{name} is corrupt or cut short. Export it again.") from None


def encoded(picture: Image.Image, is_photo: bool) -> Encoded:
    """Scale a picture down, and encode it in the best way that is small enough."""
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.info = {}  # from which Pillow would copy a comment or a colour profile
    for quality in JPEG_QUALITIES if is_photo else (None, *JPEG_QUALITIES):
        format = "jpeg" if quality else "png"
        picture.save(buffer := io.BytesIO(), format, quality=quality)
        if buffer.tell() <= MOST_BYTES:
            break
    return buffer.getvalue(), format, *picture.size


def blank_metadata(jpeg: bytes) -> bytes:
    """Overwrite a JPEG's EXIF, XMP, IPTC and comments, and leave its pixels as they are."""
    with suppress(OSError, SyntaxError):
        for marker, body in JpegImagePlugin.JpegImageFile(io.BytesIO(jpeg)).applist:
            if marker in ("APP1", "APP13", "COM"):
                size = (len(body) + 2).to_bytes(2)
                jpeg = jpeg.replace(size + body, size + bytes(len(body)), 1)
    return jpeg


def _refuse_unfit(picture: Image.Image, name: str) -> None:
    if picture.width * picture.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    # A phone's JPEG (MPO) has further frames too, but they are only previews and depth maps.
    if picture.format != "MPO" and getattr(picture, "is_animated", False):
        raise InductLearnError(
            f"{name} has several frames or pages, and a model would see only the first. "
            "Save one of them, or all as a PDF."
        )
    shrink = max(picture.size) / LONGEST_SIDE
    if shrink > 2 and min(picture.size) / shrink < NARROWEST_READABLE:
        raise InductLearnError(
            f"{name} is {picture.width:,} x {picture.height:,} pixels, too narrow to read once it "
            f"is scaled to the limit of {LONGEST_SIDE:,}. Crop it, or cut it into a PDF's pages."
        )


def _is_clean(picture: Image.Image, data: bytes) -> bool:
    """Say whether a file is small enough to send, and holds nothing but its pixels."""
    is_large = max(picture.size) > LONGEST_SIDE or len(data) > MOST_BYTES
    if is_large or picture.mode not in ("RGB", "L"):
        return False
    if isinstance(picture, JpegImagePlugin.JpegImageFile):
        only_header = [(marker, len(body)) for marker, body in picture.applist] == [("APP0", 14)]
        # Phones append a video, and more, after the marker that ends the picture.
        return only_header and data.find(b"\xff\xd9") == len(data) - 2
    at = 8  # Pillow skips the chunks of a PNG that it does not know, so they are read here
    while data[at + 4 : at + 8] in (b"IHDR", b"IDAT", b"IEND"):
        at += 12 + int.from_bytes(data[at : at + 4])
    return picture.format == "PNG" and at == len(data) and data[-8:-4] == b"IEND"


def _flat(picture: Image.Image) -> Image.Image:
    """Convert to 8-bit grey or RGB, in which a plain conversion could leave nothing to see."""
    if picture.mode.startswith(("I", "F")):
        return _stretched(picture)
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        counts = picture.convert("L").histogram(mask=picture.getchannel("A"))
        # The background is the one that the fewest visible pixels are too close to.
        grey = min(BACKGROUNDS, key=lambda grey: sum(counts[max(grey - 48, 0) : grey + 48]))
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, (grey,) * 3), picture)
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")


def _stretched(picture: Image.Image) -> Image.Image:
    """Spread deep greys from black to white, since a file does not say which range they use."""
    greys = np.asarray(picture)
    levels = np.unique(greys[np.isfinite(greys)])
    # Not the very ends, which may be a stuck pixel or a mark for "no data".
    ends = np.percentile(levels, (1, 99)) if len(levels) > 1 else (0, 65535)
    return Image.fromarray(np.interp(np.nan_to_num(greys), ends, (0, 255)).round().astype(np.uint8))
