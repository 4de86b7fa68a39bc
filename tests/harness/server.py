"""A vSphere server as its administrator sees it: through pyvmomi, not through the provider."""

import os
import ssl
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from pyVmomi import SoapStubAdapter, vim

from .values import Properties, Secret
from .waiting import wait_until

# The oldest release in scope, so that one version suits every server.
_API_VERSION = "vim.version.v7_0"
OWN_REQUEST = "sent-by-the-test"
"""In the header of each request from here, to tell it from the provider's."""


@dataclass(frozen=True)
class Names:
    """What the tests may build on: a datacenter, and paths below its folder of each kind."""

    datacenter: str = "DC0"
    pool: str = "DC0_C0/Resources"
    datastore: str = "LocalDS_0"
    network: str = "VM Network"
    template: str = "linux-template"


class Server:
    def __init__(self, address: str, user: str, password: str, names: Names, verify: bool) -> None:
        self.address = address
        self.user = user
        self.password = password
        self.names = names
        self.verify = verify
        self.api_version = _API_VERSION
        self._stub: Any = None

    @classmethod
    def from_environment(cls) -> Self:
        """The server that the user named for `make test-vcenter`."""
        required = ["server", "user", "password", *(name.name for name in fields(Names))]
        values = [os.environ.get(f"VSPHERE_{name.upper()}", "") for name in required]
        missing = [f"VSPHERE_{n.upper()}" for n, v in zip(required, values, strict=True) if not v]
        if missing:
            raise ValueError(f"set {', '.join(missing)}: see docs/testing.md")
        unverified = os.environ.get("VSPHERE_ALLOW_UNVERIFIED_SSL", "").lower() in ("1", "true")
        address, user, password, *names = values
        return cls(address, user, password, Names(*names), verify=not unverified)

    @property
    def config(self) -> Properties:
        """The provider's settings for this server."""
        return {
            "vsphereServer": self.address,
            "user": self.user,
            "password": Secret(self.password),
            "allowUnverifiedSsl": not self.verify,
        }

    @property
    def env(self) -> dict[str, str]:
        """The same settings as environment variables."""
        return {
            "VSPHERE_SERVER": self.address,
            "VSPHERE_USER": self.user,
            "VSPHERE_PASSWORD": self.password,
            "VSPHERE_ALLOW_UNVERIFIED_SSL": str(not self.verify).lower(),
        }

    @cached_property
    def content(self) -> Any:
        """pyvmomi's `ServiceContent`. The first use logs in."""
        context = ssl.create_default_context() if self.verify else ssl._create_unverified_context()
        self._stub = SoapStubAdapter(
            url=f"https://{self.address}/sdk",
            version=self.api_version,
            sslContext=context,
            requestContext={"operationID": OWN_REQUEST},
        )
        content = vim.ServiceInstance("ServiceInstance", self._stub).RetrieveContent()
        content.sessionManager.Login(self.user, self.password)
        return content

    def object(self, kind: str, id: str) -> Any:
        """The managed object with this id, such as `object("Folder", folder.id)`."""
        return getattr(vim, kind)(id, self.content.rootFolder._stub)

    def find(self, path: str) -> Any:
        """The object at an inventory path such as `DC0/vm/web`, or None."""
        return self.content.searchIndex.FindByInventoryPath(path)

    def vm(self, uuid: str) -> Any:
        """The VM with this Pulumi id, or None."""
        return self.content.searchIndex.FindByUuid(None, uuid, True, False)

    def all(self, kind: str) -> list[Any]:
        """Every object of a kind, such as `VirtualMachine`."""
        manager, root = self.content.viewManager, self.content.rootFolder
        view = manager.CreateContainerView(root, [getattr(vim, kind)], True)
        try:
            return list(view.view)
        finally:
            view.DestroyView()

    def wait(self, task: Any) -> Any:
        """A task's result. Its fault is raised."""
        wait_until(lambda: task.info.state in ("success", "error"), "a task", timeout=600)
        info = task.info
        if info.error:
            raise info.error
        return info.result

    def reconfigure(self, uuid: str, **settings: Any) -> None:
        """Changes a VM behind the stack's back: `reconfigure(vm.id, annotation="edited")`."""
        self.wait(self.vm(uuid).ReconfigVM_Task(vim.vm.ConfigSpec(**settings)))

    @cached_property
    def datacenter_id(self) -> str:
        return str(self._named()._moId)

    @cached_property
    def pool_id(self) -> str:
        return str(self._named("host", self.names.pool)._moId)

    @cached_property
    def datastore_id(self) -> str:
        return str(self._named("datastore", self.names.datastore)._moId)

    @cached_property
    def network_id(self) -> str:
        return str(self._named("network", self.names.network)._moId)

    @cached_property
    def template_uuid(self) -> str:
        return str(self._named("vm", self.names.template).config.uuid)

    def _named(self, *steps: str) -> Any:
        path = "/".join([self.names.datacenter, *steps])
        found = self.find(path)
        assert found is not None, f"{self.address} has no {path}"
        return found

    def log_out(self) -> None:
        if self._stub and (content := self.__dict__.pop("content", None)):
            content.sessionManager.Logout()
            self._stub.DropConnections()
