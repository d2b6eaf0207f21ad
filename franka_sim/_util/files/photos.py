"""Reads a user's photograph as a picture viewer would show it: upright, and in sRGB."""

import contextlib
import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB, check_size

MOST_BYTES = 100 * MB
MOST_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
_EXPORT = "export it as a JPEG or a PNG"
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")


class BadPhoto(SetupError):
    """A photograph is missing or cannot be read."""


def read_photo(file: str, side: int, behind: Sequence[float] = (1, 1, 1)) -> Image.Image:
    """An RGB image, reduced to at most `side` pixels a side. The colour `behind` shows where it is transparent."""
    if not os.path.isfile(file):
        raise BadPhoto(f"there is no photograph {file}")
    try:
        check_size(Path(file), MOST_BYTES)
        image = _decoded(file, side)
    except SetupError as error:
        raise BadPhoto(str(error)) from None
    except Image.UnidentifiedImageError:
        raise BadPhoto(f"{file} {_what_it_is(file)}; {_EXPORT}") from None
    except (Image.DecompressionBombError, MemoryError):
        raise BadPhoto(_too_many(file)) from None
    except PermissionError:
        raise BadPhoto(f"{file} cannot be read: permission denied") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Pillow's decoders raise all of these
        raise BadPhoto(f"{file} is damaged or cut short ({error}); copy or export it again") from None
    ground = Image.new("RGB", image.size, tuple(round(255 * part) for part in behind))
    ground.paste(image, mask=image.getchannel("A"))
    return ground


def _decoded(file: str, side: int) -> Image.Image:
    """The image in RGBA."""
    Image.init()
    # Pillow warns of sizes that are within our limit, and of odd EXIF data, which cameras often write.
    with warnings.catch_warnings(action="ignore"), Image.open(file, formats=[*Image.OPEN.keys() & _FORMATS]) as opened:
        if opened.width * opened.height > MOST_PIXELS:
            raise BadPhoto(_too_many(file))
        opened.draft(None, (side, side))  # a JPEG then decodes at a fraction of its size
        profile = opened.info.get("icc_profile")
        ImageOps.exif_transpose(opened, in_place=True)
        image = _in_8_bits(opened)
        if image.has_transparency_data or image.mode not in ("RGB", "CMYK", "L"):
            image = image.convert("RGBA")
        image.thumbnail((side, side))
        if profile:
            with contextlib.suppress(ImageCms.PyCMSError):  # viewers also pass over a profile that does not fit
                mode = "RGBA" if image.mode == "RGBA" else "RGB"
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode) or image
        return image.convert("RGBA")


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Scales deep grey images, which Pillow's own conversion would clip to white or black."""
    if image.mode[0] not in "IF":
        return image
    levels = np.nan_to_num(np.asarray(image, np.float32))
    white = 65535 if image.mode != "F" else max(1.0, levels.max())
    return Image.fromarray(np.rint(np.clip(levels / white, 0, 1) * 255).astype(np.uint8))


def _too_many(file: str) -> str:
    return f"{file} has over {MOST_PIXELS // 10**6} million pixels; make it smaller"


def _what_it_is(file: str) -> str:
    with open(file, "rb") as stream:
        start = stream.read(64)
    if start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS:
        return "is a HEIC image, as phones save them, which cannot be read here"
    if start.startswith(b"version https://git-lfs"):
        return "is only Git LFS's pointer to a picture, which `git lfs pull` fetches"
    return f"is not a picture in one of the formats {', '.join(_FORMATS)}" if start else "is empty"
