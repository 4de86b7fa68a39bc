import pytest

SOURCES = {
    "linux": "DC0/vm/linux-template",
    "windows": "DC0/vm/Templates/Windows Server/windows-template",
    "stopped": "DC0/vm/linked-source",
}
IDENTITIES = {
    "linux": {"linuxOptions": {"hostName": "web", "domain": "example.test"}},
    "windows": {"windowsOptions": {"computerName": "win"}},
}


@pytest.fixture
def clone(lab):
    """Makes the program of a clone. `block` adds to `clone`, and `more` to the VM."""
    uuids = {kind: lab.find(path).config.uuid for kind, path in SOURCES.items()}
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
    adapter = {"networkId": lab.network_id}

    def program(name="web", source="linux", block=None, adapters=1, **more):
        return {
            "name": name,
            **place,
            "clone": {"templateUuid": uuids[source]} | (block or {}),
            "networkInterfaces": [adapter] * adapters,
        } | more

    return program


@pytest.fixture
def customized(clone):
    """Makes the program of a customized clone, on DHCP unless it has an `address` in a /24."""

    def program(name="web", source="linux", address=None, customize=None, **more):
        options = IDENTITIES.get(source, IDENTITIES["linux"])
        if address:
            options = options | {
                "networkInterfaces": [{"ipv4Address": address, "ipv4Netmask": 24}],
                "ipv4Gateway": address.rpartition(".")[0] + ".254",
            }
        options = {k: v for k, v in (options | (customize or {})).items() if v is not None}
        return clone(name, source, {"customize": options}, **more)

    return program
