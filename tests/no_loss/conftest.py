import pytest

LINUX = {"linuxOptions": {"hostName": "web", "domain": "example.test"}}


@pytest.fixture
def clone(lab):
    """Makes the program of a clone with a data disk. `customize` adds to a static address."""

    def program(template="linux-template", customize=None, **more):
        source = {"templateUuid": lab.describe(template)["uuid"]}
        if customize is not None:
            adapters = [{"ipv4Address": "10.1.0.5", "ipv4Netmask": 24}]
            static = {"networkInterfaces": adapters, "ipv4Gateway": "10.1.0.1"}
            source["customize"] = LINUX | static | customize
        return {
            "name": "web",
            "resourcePoolId": lab.pool_id,
            "datastoreId": lab.datastore_id,
            "clone": source,
            "networkInterfaces": [{"networkId": lab.network_id}],
            "disks": [{"label": "os", "size": 40}, {"label": "data", "size": 10, "unitNumber": 1}],
        } | more

    return program


@pytest.fixture
def vm(engine):
    return engine.resource("VirtualMachine", "web")


@pytest.fixture
def machines(lab):
    """Lists the VMs that the tests have made."""
    return lambda: [vm for vm in lab.control("GET", "/vms") if vm["name"].startswith("web")]
