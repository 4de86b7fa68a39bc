import pytest
from pyVmomi import vim


@pytest.fixture
def pod(lab):
    """The lab's own datastore cluster."""
    return lab.find("DC0/datastore/DC0_POD0")


@pytest.fixture
def configure(lab, pod):
    """Edits a datastore cluster behind the stack's back."""

    def edit(target=pod, machines=(), **settings):
        spec = vim.storageDrs.ConfigSpec(
            podConfigSpec=vim.storageDrs.PodConfigSpec(**settings), vmConfigSpec=list(machines)
        )
        lab.wait(
            lab.content.storageResourceManager.ConfigureStorageDrsForPod_Task(target, spec, True)
        )

    return edit


@pytest.fixture
def folder(lab, engine):
    """The path of a folder for datastores."""
    engine.create(
        "Folder", {"path": "shelf", "type": "datastore", "datacenterId": lab.datacenter_id}
    )
    return "shelf"


@pytest.fixture
def machine_on(lab):
    """Makes a stopped machine on a host, with its files on a datastore."""

    def create(datastore, host_id, **spec):
        host = lab.object("HostSystem", host_id)
        files = vim.vm.FileInfo(vmPathName=f"[{datastore}]")
        config = vim.vm.ConfigSpec(name="tenant", guestId="otherGuest", files=files, **spec)
        lab.wait(lab.find("DC0/vm").CreateVM_Task(config, host.parent.resourcePool, host))
        return lab.find("DC0/vm/tenant")

    return create
