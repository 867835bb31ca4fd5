"""The largest inputs that ctds reads. Each lies well above what a laboratory brings."""

from ctds.errors import InputError

MAX_PIXELS = 120_000_000
MAX_IMAGE_BYTES = 1_000_000_000
"""Of a still image file, and of one decoded page: `MAX_PIXELS` of 16-bit RGBA."""
MAX_SHEET_BYTES = 100_000_000
"""Of a CSV file, or of an XLSX file once unpacked."""
MAX_SHEET_CELLS = 5_000_000
MAX_SHEET_ROWS = 1_048_576
"""As in Excel. Empty rows count."""


def check_pixels(width: int, height: int, name: str) -> None:
    """Raise `InputError` if the size in the header of the image `name` is empty or above `MAX_PIXELS`."""
    if width < 1 or height < 1:
        raise InputError(f"{name} has no pixels.")
    if width * height > MAX_PIXELS:
        raise too_many_pixels(name)


def check_image_bytes(byte_count: int, name: str) -> None:
    """Raise `InputError` if `byte_count` is above `MAX_IMAGE_BYTES`."""
    if byte_count > MAX_IMAGE_BYTES:
        raise InputError(
            f"{name} takes {byte_count / 1e9:.1f} GB, above the limit of {MAX_IMAGE_BYTES / 1e9:.0f} GB "
            f"and {MAX_PIXELS // 10**6} megapixels for an image. Crop it or scale it down."
        )


def too_many_pixels(name: str) -> InputError:
    return InputError(f"{name} is above the limit of {MAX_PIXELS // 10**6} megapixels. Crop it or scale it down.")
