"""Everything in a file besides its pixels, in a form that any format can be written from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pano_cli.files.xmp import Xmp

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"


def is_for_grey(icc: bytes) -> bool:
    return icc[16:20] == b"GRAY"


@dataclass(frozen=True)
class Metadata:
    exif: bytes = b""
    xmp: bytes = b""
    icc: bytes = b""
    iptc: bytes = b""  # captions and keywords in the older IIM form
    comment: bytes = b""  # JPEG's
    png_chunks: bytes = b""  # text, colour and pixel size, as whole chunks
    primaries: bytes = b""  # OpenEXR's chromaticities, as eight floats; `icc` says the same for other formats

    @property
    def declares_generated(self) -> bool:
        return SOURCE_TYPE.encode() in self.xmp

    def declaring_generated(self) -> Metadata:
        return self.with_tags("Iptc4xmpExt", {"DigitalSourceType": SOURCE_TYPE})

    def tags(self, prefix: str) -> dict[str, str]:
        return Xmp(self.xmp).read(prefix)

    def with_tags(self, prefix: str, values: Mapping[str, object]) -> Metadata:
        xmp = Xmp(self.xmp)
        xmp.write(prefix, values)
        return replace(self, xmp=xmp.packet())
