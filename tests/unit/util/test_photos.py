"""Photographs as people save them."""

import numpy as np
import pytest
from PIL import Image, ImageCms

from franka_sim._util.files import photos
from franka_sim._util.files.photos import BadPhoto, read_photo

RED, GREY, BEHIND = (200, 30, 40), (128, 128, 128), (0, 255, 0)


def upright(corner=RED):
    """Grey and wide, with a coloured top left quarter."""
    image = Image.new("RGB", (64, 32), GREY)
    image.paste(corner, (0, 0, 32, 16))
    return image


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright().transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def with_hole(path):
    image = upright().convert("RGBA")
    image.paste((9, 9, 9, 0), (0, 0, 32, 16))
    image.save(path)


def palette_with_hole(path):
    image = upright().quantize(2)
    image.save(path, transparency=image.getpixel((0, 0)))


def deep(path):
    Image.fromarray(np.asarray(upright((50, 50, 50)).convert("L")).astype(np.uint16) * 257).save(path)


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SWAPPED = SRGB.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
SAVED = {
    "from my phone.JPG": (turned, RED),
    "turned.png": (turned, RED),
    "turned.tif": (turned, RED),
    "print.jpg": (lambda path: upright().convert("CMYK").save(path), RED),
    "profile.jpg": (lambda path: upright(RED[::-1]).save(path, icc_profile=SWAPPED), RED),
    "bad profile.jpg": (lambda path: upright().save(path, icc_profile=b"nonsense"), RED),
    "alpha.png": (with_hole, BEHIND),
    "palette.png": (palette_with_hole, BEHIND),
    "16 bits.png": (deep, (50, 50, 50)),
    "größe.webp": (lambda path: upright().save(path, lossless=True), RED),
    "really a png.jpg": (lambda path: upright().save(path, "PNG"), RED),
    "large.jpg": (lambda path: upright().resize((4000, 2000), Image.Resampling.NEAREST).save(path), RED),
}


@pytest.mark.parametrize("name", SAVED)
def test_it_is_read_as_a_viewer_shows_it(tmp_path, name):
    save, corner = SAVED[name]
    save(tmp_path / name)
    image = read_photo(str(tmp_path / name), 64, (0, 1, 0))
    assert (image.mode, image.size) == ("RGB", (64, 32))
    assert image.getpixel((8, 4)) == pytest.approx(corner, abs=8)
    assert image.getpixel((56, 4)) + image.getpixel((8, 28)) == pytest.approx(GREY * 2, abs=8)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda _: b"", "is empty"),
        (lambda _: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99), "HEIC.*export it as a JPEG"),
        (lambda _: b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic" + bytes(99), "HEIC.*export it as a JPEG"),
        (lambda _: b"<html>Sign in</html>", "is not a picture"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda whole: whole[:-40], "damaged or cut short"),
    ],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, cause):
    upright().save(path := tmp_path / "a.jpg")
    path.write_bytes(content(path.read_bytes()))
    with pytest.raises(BadPhoto, match=f"a.jpg .*{cause}"):
        read_photo(str(path), 64)


@pytest.mark.parametrize("side", [11_000, 14_000])
def test_too_many_pixels_are_refused(tmp_path, side):
    Image.new("1", (side, side)).save(path := tmp_path / "a.png", compress_level=1)
    with pytest.raises(BadPhoto, match=f"over {photos.MOST_PIXELS // 10**6} million pixels"):
        read_photo(str(path), 64)
