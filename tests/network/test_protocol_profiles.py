import pytest
from pyVmomi import vim

from harness import Failed

PROFILE = "NetworkProtocolProfile"
IPV4 = {"subnet": "192.0.2.0", "netmask": "255.255.255.0", "range": "192.0.2.10#20, 192.0.2.99#5"}
IPV6 = {"subnet": "2001:0DB8::", "netmask": "ffff:ffff::", "range": "2001:db8::10#100"}


def profile(**more):
    return {"name": "lab", "datacenterId": "datacenter-1", "ipv4": IPV4} | more


def pools(lab):
    return lab.content.ipPoolManager.QueryIpPools(lab.object("Datacenter", "datacenter-1"))


def networks(lab):
    return [association.network._moId for association in pools(lab)[0].networkAssociation]


def test_lifecycle(lab, lifecycle):
    def verify(made):
        (pool,) = pools(lab)
        assert (str(pool.id), pool.dnsDomain) == (made.id, made.program.get("dnsDomain"))
        assert pool.ipv4Config.dns == made.program["ipv4"].get("dnsServers", [])
        assert pool.ipv6Config.ipPoolEnabled == ("ipv6" in made.program)
        assert networks(lab) == made.program["networkIds"]
        assert made.outputs["ipv4"]["availableAddresses"] == 25

    first = {"gateway": "192.0.2.1", "dnsServers": ["192.0.2.53"], "dhcpAvailable": True}
    update = {
        "name": "lab/2",
        "dnsDomain": "example.com",
        "dnsSearchPath": "a.example.com;example.com",
        "hostPrefix": "lab-",
        "httpProxy": "proxy.example.com:3128",
        "networkIds": ["dvportgroup-12"],
        "ipv4": IPV4 | {"enabled": False},
        "ipv6": IPV6,
    }
    lifecycle(
        PROFILE,
        profile(ipv4=IPV4 | first, networkIds=["network-6"]),
        update=update,
        drift=lambda made: lab.content.ipPoolManager.UpdateIpPool(
            lab.object("Datacenter", "datacenter-1"),
            vim.vApp.IpPool(id=int(made.id), dnsDomain="example.org"),
        ),
        import_id=lambda _: "datacenter-1:lab/2",
        verify=verify,
    )


def test_networks_are_neither_taken_from_others_nor_dropped_for_them(lab, engine):
    made = engine.create(PROFILE, profile(networkIds=["network-6"]))
    with pytest.raises(Failed, match="networkIds: network-6 belongs to the profile lab"):
        engine.create(PROFILE, profile(name="rival", networkIds=["network-6"]), "rival")

    other = engine.import_(PROFILE, f"datacenter-1:{made.id}")
    other.up(profile(networkIds=["network-6", "dvportgroup-12"]))
    made.up(profile())
    assert networks(lab) == ["dvportgroup-12"]
    other.up(profile())
    assert networks(lab) == []


def test_a_lost_reply_makes_one_profile(lab, engine):
    lab.fault("lost-reply", method="CreateIpPool")
    made = engine.create(PROFILE, profile())
    with pytest.raises(Failed, match=f"pulumi import .* 'datacenter-1:{made.id}'"):
        engine.create(PROFILE, profile(), "second")
    assert lab.mutations() == ["CreateIpPool"]


def test_bad_input_names_the_property(engine):
    cases = [
        ({"ipv4": None}, "ipv4 or ipv6 is required"),
        ({"ipv4": IPV6}, "ipv4.subnet must be an ipv4 address"),
        ({"ipv4": IPV4 | {"range": "192.0.2.10-20"}}, "ipv4.range must be first addresses"),
        ({"networkIds": ["tf-HostPortGroup:host-21:a"]}, "HostPortGroup's networkId"),
        ({"datacenterId": "datacenter-99"}, "datacenterId: there is no datacenter"),
    ]
    with engine.shared():
        for edit, message in cases:
            with pytest.raises(Failed, match=message):
                engine.create(PROFILE, profile() | edit)
