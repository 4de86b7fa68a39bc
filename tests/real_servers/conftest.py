import pytest

from harness.images import ova

pytest.register_assert_rewrite("real_servers.checks")


@pytest.fixture
def clone(lab):
    """Makes the program of a clone of one of the lab's templates, with more properties."""

    def program(template="linux-template", customize=None, **more):
        source = {"templateUuid": lab.describe(template)["uuid"]}
        source |= {"customize": customize} if customize else {}
        return {
            "name": "web",
            "resourcePoolId": lab.pool_id,
            "datastoreId": lab.datastore_id,
            "clone": source,
            "networkInterfaces": [{"networkId": lab.network_id}],
        } | more

    return program


@pytest.fixture
def vm(engine):
    """A VM that is not in state yet. Its commands share provider processes, which is quicker."""
    with engine.shared():
        yield engine.resource("VirtualMachine", "web")


@pytest.fixture
def vsan_id(lab):
    return lab.find("DC0/datastore/vsanDatastore")._moId


@pytest.fixture
def busy_host(lab):
    """The id of the host on which DRS starts no VM."""
    return lab.find("DC0/host/DC0_C0/DC0_C0_H2")._moId


@pytest.fixture
def image(tmp_path):
    (tmp_path / "cloud.ova").write_bytes(ova())
    return str(tmp_path / "cloud.ova")


@pytest.fixture
def library_item(lab, engine, image):
    """Makes a library item of the type `ovf` or `vm-template`, and returns its id."""

    def make(kind):
        program = {"name": "images", "storageBackings": [lab.datastore_id]}
        library = engine.create("ContentLibrary", program, "library").id
        if kind == "ovf":
            item = {"libraryId": library, "fileUrl": image}
            return engine.create("ContentLibraryItem", item, "item").id
        spec = {
            "name": "golden",
            "library": library,
            "source_vm": lab.describe("linked-source")["moid"],
            "placement": {"resource_pool": lab.pool_id, "folder": "group-2"},
        }
        return lab.rest("POST", "/rest/vcenter/vm-template/library-items", {"spec": spec})["value"]

    return make
