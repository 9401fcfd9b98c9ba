"""Reading and editing an XMP packet, leaving everything else in it as it was."""

import re
from collections.abc import Callable, Mapping
from xml.dom import XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

from pano_cli.errors import PanoError
from pano_cli.files.embedded import AS_TEXT

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "pano": "urn:pano-cli:xmp:1",
}
EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'
# These hold or point to further pictures (depth and gain maps, videos, the other eye), which show the old scene.
OTHER_PICTURES = (
    "http://ns.adobe.com/hdr-gain-map/",
    NAMESPACES["xmpNote"],
    "http://ns.apple.com/HDRGainMap/",
    *(f"http://ns.google.com/photos/1.0/{name}/" for name in ("container", "depthmap", "image")),
    "http://ns.google.com/photos/dd/",
)
STALE_NAMES = ("Thumbnails", "PageInfo", "MotionPhoto", "MicroVideo")
STALE_TAGS = {
    "http://ns.adobe.com/tiff/1.0/": ("Orientation", "ImageWidth", "ImageLength"),
    NAMESPACES["exif"]: ("PixelXDimension", "PixelYDimension"),
}
DEEPEST = 100  # levels of nesting; the XML library would run out of stack


def readable(packet: bytes) -> tuple[bytes, bool]:
    """A packet that `Xmp` can read, mended if need be, and whether any of it had to be given up."""
    try:
        Xmp(packet)
        return packet, False
    except PanoError:
        text = packet.decode(errors="replace")
    # Careless writers leave bare ampersands, control characters, and leftovers after the end.
    mended = re.sub(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", "&amp;", text)
    mended = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]|(?<=</x:xmpmeta>).*", "", mended, flags=re.DOTALL)
    try:
        return Xmp(mended.encode()).packet(), False
    except PanoError:
        salvaged = Xmp(b"")
        salvaged.write("GPano", dict(re.findall(r"""GPano:([A-Za-z]+)(?:>|=["'])([\w.+-]+)[<"']""", text)))
        return salvaged.packet(), True


class Xmp:
    def __init__(self, packet: bytes) -> None:
        packet = packet.strip(b"\0 \t\r\n")
        if b"<!DOCTYPE" in packet.replace(b"\0", b""):
            raise PanoError("its XMP declares a document type, which XMP forbids")
        try:
            self.document = minidom.parseString(packet or EMPTY)
            level: list = [self.document]
            for _ in range(DEEPEST):
                level = [child for node in level for child in node.childNodes]
            if level:
                raise ValueError("nested too deeply")
            roots = self.document.getElementsByTagNameNS(RDF, "RDF")
        except (ExpatError, LookupError, ValueError) as error:
            raise PanoError(f"its XMP is damaged ({error})") from error
        if not roots:
            self.document = minidom.parseString(EMPTY)
        self.root = self.document.getElementsByTagNameNS(RDF, "RDF")[0]

    def _properties(self) -> list[tuple[minidom.Element, minidom.Attr | minidom.Element]]:
        """Each top-level property, written as an attribute or as an element, with the description that holds it."""
        holders = [node for node in self.root.childNodes if isinstance(node, minidom.Element)]
        return [
            (holder, node)
            for holder in holders
            for node in (*holder.attributes.values(), *holder.childNodes)
            if isinstance(node, minidom.Attr | minidom.Element)
        ]

    def read(self, prefix: str) -> dict[str, str]:
        return {
            str(node.localName): "".join(getattr(child, "data", "") for child in node.childNodes).strip()
            for _, node in self._properties()
            if node.namespaceURI == NAMESPACES[prefix]
        }

    def write(self, prefix: str, values: Mapping[str, object]) -> None:
        self._remove(lambda namespace, name: namespace == NAMESPACES[prefix] and name in values)
        if values:
            about = next((node.value for _, node in self._properties() if node.nodeName == "rdf:about"), "")  # type: ignore[union-attr]
            description = self.document.createElementNS(RDF, "rdf:Description")
            description.setAttribute("xmlns:rdf", RDF)
            description.setAttribute("rdf:about", about)
            description.setAttribute(f"xmlns:{prefix}", NAMESPACES[prefix])
            for name, value in values.items():
                element = description.appendChild(self.document.createElementNS(NAMESPACES[prefix], f"{prefix}:{name}"))
                element.appendChild(self.document.createTextNode(str(value)))
            self.root.insertBefore(description, self.root.firstChild)  # `mark_of` reads only the start of a file

    def clear(self, prefix: str, beginning: str | tuple[str, ...] = "") -> None:
        self._remove(lambda namespace, name: namespace == NAMESPACES[prefix] and name.startswith(beginning))

    def forget_old_pixels(self) -> None:
        pictures = {
            (node.namespaceURI or "", node.localName) for _, node in self._properties() if AS_TEXT.search(_text(node))
        }
        self._remove(
            lambda namespace, name: (
                namespace.startswith(OTHER_PICTURES)
                or name.startswith(STALE_NAMES)
                or name in STALE_TAGS.get(namespace, ())
                or (namespace, name) in pictures
            )
        )

    def _remove(self, unwanted: Callable[[str, str], bool]) -> None:
        for holder, node in self._properties():
            if unwanted(node.namespaceURI or "", node.localName or ""):
                holder.removeAttributeNode(node) if isinstance(node, minidom.Attr) else holder.removeChild(node)
        # An emptied description would go on naming its namespace, which is all that some viewers look for.
        properties = self._properties()
        used = {node.namespaceURI for node in self.root.getElementsByTagName("*")}
        used |= {node.namespaceURI for _, node in properties}
        for holder, node in properties:
            if isinstance(node, minidom.Attr) and node.value in set(NAMESPACES.values()) - used:
                holder.removeAttributeNode(node)
        for holder in {holder for holder, _ in properties}:
            names = [name for name, _ in holder.attributes.items() if not name.startswith(("xmlns", "rdf:"))]
            if not names and not holder.getElementsByTagName("*"):
                self.root.removeChild(holder)

    def absorb(self, other: Xmp) -> None:
        for holder in dict.fromkeys(holder for holder, _ in other._properties()):
            self.root.appendChild(self.document.importNode(holder, True))

    def split_off(self, room: int) -> Xmp:
        """Move the largest properties into a packet of their own, until this one fits."""
        sizes = {
            (node.namespaceURI, node.localName): len(_text(node).encode())
            for _, node in self._properties()
            if node.namespaceURI not in (RDF, XMLNS_NAMESPACE)
        }
        other, moved, excess = Xmp(self.packet()), set(), len(self.packet()) - room
        for key in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess > 0:
                moved.add(key)
                excess -= sizes[key]
        self._remove(lambda *key: key in moved)
        other._remove(lambda *key: key in sizes.keys() - moved)
        return other

    def packet(self, wrapped: bool = True) -> bytes:
        assert self.document.documentElement is not None
        if not self._properties():
            return b""
        body = self.document.documentElement.toxml()
        if not wrapped:
            return body.encode()
        return f'<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{body}<?xpacket end="w"?>'.encode()


def _text(node: minidom.Attr | minidom.Element) -> str:
    return node.value if isinstance(node, minidom.Attr) else node.toxml()
