"""A comment in a PNG or JPEG that names the kind of ctds output that it is. It stays when the file is copied."""

import re
import struct
import zlib

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_HEADER_SIZE = 33
"""The signature and the IHDR chunk."""

_JFIF_START = b"\xff\xd8\xff\xe0"
_TAG = re.compile(rb"ctds output \(([ -~]+?)\)")


def encode_png_chunk(chunk_type: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), chunk_type) + body + struct.pack(">I", zlib.crc32(chunk_type + body))


def add_tag(data: bytes, kind: str) -> bytes:
    """Return the PNG or JFIF file `data` with a comment after its header, and any other file as it is."""
    comment = f"ctds output ({kind})".encode()
    if data.startswith(PNG_SIGNATURE):
        offset, segment = PNG_HEADER_SIZE, encode_png_chunk(b"tEXt", b"Comment\0" + comment)
    elif data.startswith(_JFIF_START):
        offset, segment = 4 + int.from_bytes(data[4:6]), b"\xff\xfe" + (2 + len(comment)).to_bytes(2) + comment
    else:
        return data
    return data[:offset] + segment + data[offset:]


def find_tag(data: bytes) -> str | None:
    """Return the kind that `add_tag` wrote, if `data` has the comment."""
    match = _TAG.search(data)
    return match[1].decode() if match else None
