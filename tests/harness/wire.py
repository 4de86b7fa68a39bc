"""The strict wire check: pyvmomi must read a SOAP request and write the same one again.

A simulator ignores order, unknown elements and missing fields. A real server does not.
"""

import re
from itertools import zip_longest
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ParserCreate

from pyVmomi import SoapAdapter, VmomiSupport

_soap: Any = SoapAdapter
_types: Any = VmomiSupport

_BODY = "{http://schemas.xmlsoap.org/soap/envelope/}Body"
_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_PREFIXES = {_XSI: "xsi", "http://www.w3.org/2001/XMLSchema": "xsd"}
_TEXT = re.compile(r">([^<]+)<")
_passed: set[tuple[str, str]] = set()


class WireError(AssertionError):
    pass


def check_request(body: str, soap_action: str) -> None:
    """Checks a request at the version in its SOAPAction, such as `urn:vim25/8.0.3.0`."""
    shape = (soap_action, _TEXT.sub(_kind_of_text, body))
    if shape in _passed:
        return
    try:
        _round_trip(body, soap_action)
    except Exception as error:  # pyvmomi raises whatever comes to hand
        reason = error if isinstance(error, WireError) else repr(error)
        raise WireError(f"a real server would refuse this request: {reason}\n{body}") from None
    _passed.add(shape)


def _kind_of_text(match: re.Match[str]) -> str:
    """Requests that differ only in their digits have one shape. Words may be enum values."""
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d+", "0", match[0])


def _round_trip(body: str, soap_action: str) -> None:
    action = soap_action.strip('"').removeprefix("urn:")
    version = _types.versionMap.get(action)
    if version is None:
        raise WireError(f"SOAPAction {soap_action!r} names no API version")
    (sent,) = ElementTree.fromstring(body).findall(f"{_BODY}/*")
    namespace, name = sent.tag[1:].split("}")

    arguments = _Arguments(name, version)
    arguments.parse(body)
    prefixes = _PREFIXES | {namespace: ""}
    written = "".join(
        _soap.SerializeToStr(arguments.values.get(info.name), info, version, prefixes)
        for info in arguments.declared.values()
    )
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for uri, prefix in _PREFIXES.items())
    again = f'<{name} xmlns="{namespace}" {declarations}>{written}</{name}>'
    if namespace == "urn:vsan":
        # vSAN takes vim25's elements in its own namespace too: govmomi always sends them so.
        again = again.replace('"urn:vim25"', '"urn:vsan"')
    _compare(sent, ElementTree.fromstring(again), name, version)


def _compare(sent: Element, again: Element, path: str, version: str) -> None:
    sent_type, again_type = _xsi_type(sent), _xsi_type(again)
    if again_type == "ManagedObject":
        # pyvmomi writes its own name for the type that the WSDL and servers call this.
        again_type = "ManagedObjectReference"
    if again_type and again_type != sent_type:
        raise WireError(f"{path} has xsi:type {sent_type}, but comes back as {again_type}")
    if sent_type and not again_type:
        known = _types.GuessWsdlType(sent_type.replace("ManagedObjectReference", "ManagedObject"))
        if not _types.IsChildVersion(version, getattr(known, "_version", version)):
            raise WireError(f"{path} has the type {sent_type}, which is too new")
    for ours, theirs in zip_longest(sent, again):
        if ours is None or theirs is None or ours.tag != theirs.tag:
            order = [[_local(child.tag) for child in element] for element in (sent, again)]
            if order[0] == order[1]:
                raise WireError(f"{path} has an element in the wrong namespace")
            raise WireError(f"{path} holds {order[0]}, but comes back with {order[1]}")
        _compare(ours, theirs, f"{path}.{_local(ours.tag)}", version)


def _local(tag: str) -> str:
    return re.split("[} ]", tag)[-1]


def _xsi_type(element: Element) -> str:
    return element.get(f"{{{_XSI}}}type", "").rpartition(":")[2]


class _Arguments(_soap.ExpatDeserializerNSHandlers):  # type: ignore[misc]
    """Hands each argument of the call to pyvmomi, whose own parser reads only replies."""

    def __init__(self, method: str, version: str) -> None:
        super().__init__()
        self.method = method
        self.version = version
        this = _types.Object(name="_this", type=_types.ManagedObject, version=version, flags=0)
        self.declared: dict[str, Any] = {"_this": this}
        self.values: dict[str, Any] = {}
        self._open: list[str] = []
        self._readers: list[tuple[Any, Any]] = []
        self._parser = ParserCreate(namespace_separator=_soap.NS_SEP)
        self._parser.buffer_text = True

    def parse(self, body: str) -> None:
        _soap.SetHandlers(self._parser, _soap.GetHandlers(self))
        self._parser.Parse(body, True)
        for info, reader in self._readers:
            if issubclass(info.type, list):
                self.values.setdefault(info.name, info.type()).append(reader.GetResult())
            else:
                self.values[info.name] = reader.GetResult()
        if len(self._readers) == 1:
            self._declare_parameters()
        for name, value in self.values.items():
            _types.CheckField(self.declared[name], value)

    def _declare_parameters(self) -> None:
        target = type(self._readers[0][1].GetResult())
        for method in target._GetMethodList():
            if method.wsdlName == self.method:
                if not _types.IsChildVersion(self.version, method.version):
                    raise WireError(f"{self.method} is too new")
                self.declared |= {parameter.name: parameter for parameter in method.params}
                return
        raise WireError(f"{target._wsdlName} has no method {self.method}")

    def StartElementHandler(self, tag: str, attributes: dict[str, str]) -> None:
        name = _local(tag)
        if self._open != ["Envelope", "Body", self.method]:
            self._open.append(name)
            return
        if len(self._readers) == 1:
            self._declare_parameters()
        if name not in self.declared:
            raise WireError(f"{self.method} takes no {name} here")
        info = self.declared[name]
        reader = _soap.SoapDeserializer()
        self._readers.append((info, reader))
        item_type = info.type.Item if issubclass(info.type, list) else info.type
        reader.Deserialize(self._parser, item_type, False, self.nsMap)
        reader.StartElementHandler(tag, attributes)

    def EndElementHandler(self, _tag: str) -> None:
        self._open.pop()

    def CharacterDataHandler(self, _data: str) -> None:
        pass
