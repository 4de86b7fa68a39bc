"""Images to deploy, and a web server that counts what it sends."""

import hashlib
import io
import random
import ssl
import struct
import tarfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

_CIM = "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2"
_OVF = "http://schemas.dmtf.org/ovf/envelope/1"
_STREAM = "http://www.vmware.com/interfaces/specifications/vmdk.html#streamOptimized"


def disk(size: int = 2048, seed: int = 0) -> bytes:
    """The header of a stream-optimized VMDK, followed by noise."""
    header = struct.pack("<4sIIQQQQ", b"KDMV", 3, 0x30001, 1 << 21, 128, 1, 1)
    text = b'# Disk DescriptorFile\ncreateType="streamOptimized"\nRW 2097152 SPARSE "disk.vmdk"\n'
    noise = random.Random(seed).randbytes(size - 1024)
    return header.ljust(512, b"\0") + text.ljust(512, b"\0") + noise


def _item(id: int, kind: int, **settings: object) -> str:
    fields = {"ElementName": f"item {id}", "InstanceID": id, "ResourceType": kind} | settings
    lines = "".join(f"<rasd:{k}>{v}</rasd:{k}>" for k, v in sorted(fields.items()))
    return f"<Item>{lines}</Item>"


def descriptor(
    sizes: Mapping[str, int], file_attributes: str = "", networks: Sequence[str] = ("VM Network",)
) -> str:
    """A cloud image with 2 CPUs, 1 GiB of memory, a CD-ROM, and a 10 GiB disk for each file."""
    files = "".join(
        f'<File ovf:id="file{n}" ovf:href="{name}" ovf:size="{size}" {file_attributes}/>'
        for n, (name, size) in enumerate(sizes.items())
    )
    disks = "".join(
        f'<Disk ovf:diskId="disk{n}" ovf:fileRef="file{n}" ovf:format="{_STREAM}"'
        ' ovf:capacity="10" ovf:capacityAllocationUnits="byte * 2^30"/>'
        for n in range(len(sizes))
    )
    items = [
        _item(1, 3, VirtualQuantity=2),
        _item(2, 4, AllocationUnits="byte * 2^20", VirtualQuantity=1024),
        _item(3, 6, Address=0, ResourceSubType="VirtualSCSI"),
        _item(4, 5, Address=1),
        _item(5, 15, Parent=4, AddressOnParent=0, ResourceSubType="vmware.cdrom.remotepassthrough"),
        *(
            _item(10 + n, 17, Parent=3, AddressOnParent=n, HostResource=f"ovf:/disk/disk{n}")
            for n in range(len(sizes))
        ),
        *(
            _item(20 + n, 10, AddressOnParent=7 + n, Connection=name, ResourceSubType="VmxNet3")
            for n, name in enumerate(networks)
        ),
    ]
    named = "".join(f'<Network ovf:name="{name}"/>' for name in networks)
    text = 'ovf:type="string" ovf:userConfigurable="true"'
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<Envelope xmlns="{_OVF}" xmlns:ovf="{_OVF}" xmlns:vmw="http://www.vmware.com/schema/ovf"
    xmlns:rasd="{_CIM}/CIM_ResourceAllocationSettingData"
    xmlns:vssd="{_CIM}/CIM_VirtualSystemSettingData">
  <References>{files}</References>
  <DiskSection><Info/>{disks}</DiskSection>
  <NetworkSection><Info/>{named}</NetworkSection>
  <VirtualSystem ovf:id="cloud">
    <OperatingSystemSection ovf:id="94" vmw:osType="ubuntu64Guest"><Info/></OperatingSystemSection>
    <ProductSection>
      <Property ovf:key="instance-id" {text} ovf:value="id-ovf"/>
      <Property ovf:key="hostname" {text} ovf:value="guest"/>
      <Property ovf:key="user-data" {text}/>
      <Property ovf:key="public-keys" {text}/>
      <Property ovf:key="password" {text}/>
      <Property ovf:key="join" {text} ovf:password="true"/>
      <Property ovf:key="build" ovf:type="string" ovf:value="7"/>
    </ProductSection>
    <VirtualHardwareSection ovf:transport="iso">
      <System><vssd:VirtualSystemType>vmx-13</vssd:VirtualSystemType></System>
      {"".join(items)}
    </VirtualHardwareSection>
  </VirtualSystem>
</Envelope>
"""


def pack(entries: Mapping[str, bytes]) -> bytes:
    """A tar archive of these entries, in this order."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return output.getvalue()


def image_files(*disks: bytes, networks: Sequence[str] = ("VM Network",)) -> dict[str, bytes]:
    """A descriptor, a manifest and the disks, by file name."""
    files = {f"disk {n}.vmdk": content for n, content in enumerate(disks or [disk()])}
    text = descriptor({name: len(content) for name, content in files.items()}, networks=networks)
    files = {"cloud.ovf": text.encode()} | files
    sums = (f"SHA256({name})= {hashlib.sha256(data).hexdigest()}\n" for name, data in files.items())
    return files | {"cloud.mf": "".join(sums).encode()}


def ova(*disks: bytes, networks: Sequence[str] = ("VM Network",)) -> bytes:
    return pack(image_files(*disks, networks=networks))


def properties_in(environment: str) -> dict[str, str]:
    """The properties that a guest reads from an OVF environment document."""
    prefix = "{http://schemas.dmtf.org/ovf/environment/1}"
    found = ElementTree.fromstring(environment).iter(f"{prefix}Property")
    return {each.attrib[f"{prefix}key"]: each.attrib[f"{prefix}value"] for each in found}


class ImageServer:
    """Serves `files` by name on loopback. `/latest/NAME` redirects to a signed URL."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.files: dict[str, bytes] = {}
        self.sent: list[int] = []
        """The size of each piece that was written to a connection."""
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with suppress(ConnectionError):
                    owner._answer(self)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._scheme = "https" if tls else "http"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add(self, name: str, content: bytes) -> str:
        """Serves a file, and returns its URL."""
        self.files[name] = content
        return f"{self._scheme}://{self.address}/{name}"

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        name = unquote(urlsplit(request.path).path[1:])
        content = self.files.get(name, b"")
        if name.startswith("latest/"):
            request.send_response(302)
            request.send_header("Location", f"/{name.removeprefix('latest/')}?signature=abc")
        else:
            request.send_response(200 if name in self.files else 404)
        request.send_header("Content-Length", str(len(content)))
        request.end_headers()
        for start in range(0, len(content), 1 << 16):
            self.sent.append(request.wfile.write(content[start : start + (1 << 16)]))
