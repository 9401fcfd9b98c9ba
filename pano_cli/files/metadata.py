"""Everything in a file besides its pixels, in a form that any format can be written from."""

import base64
from dataclasses import dataclass, fields, replace

from pano_cli.files.xmp import Xmp

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"


@dataclass(frozen=True)
class Metadata:
    exif: bytes = b""
    xmp: bytes = b""
    icc: bytes = b""
    iptc: bytes = b""  # captions and keywords in the older IIM form
    comment: bytes = b""  # JPEG's
    png_chunks: bytes = b""  # text, colour and pixel size, as whole chunks

    @property
    def declares_generated(self) -> bool:
        return SOURCE_TYPE.encode() in self.xmp

    def declaring_generated(self) -> "Metadata":
        xmp = Xmp(self.xmp)
        xmp.write("Iptc4xmpExt", {"DigitalSourceType": SOURCE_TYPE})
        return replace(self, xmp=xmp.packet())

    def to_json(self) -> dict[str, str]:
        blocks = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: base64.b64encode(block).decode() for name, block in blocks.items() if block}

    @classmethod
    def from_json(cls, blocks: dict[str, str]) -> "Metadata":
        return cls(**{name: base64.b64decode(block) for name, block in blocks.items()})
