import pytest
from pyVmomi import vim

from harness import Failed

HOST = "host-21"
STATIC = {"ip": "192.0.2.21", "netmask": "255.255.255.0"}


@pytest.fixture
def program(engine):
    group = {"name": "storage", "hostSystemId": HOST, "virtualSwitchName": "vSwitch0"}
    engine.create("HostPortGroup", group, "group")
    return {"host": HOST, "portgroup": "storage", "ipv4": STATIC}


def managers(lab):
    return lab.object("HostSystem", HOST).configManager


def live(lab):
    return next(n for n in managers(lab).networkSystem.networkInfo.vnic if n.device == "vmk1").spec


def services(lab):
    configs = managers(lab).virtualNicManager.info.netConfig
    return {c.nicType for c in configs if any(key.endswith("-vmk1") for key in c.selectedVnic)}


def test_lifecycle(lab, lifecycle, program):
    def verify(made):
        spec, ipv4 = live(lab), made.program["ipv4"]
        assert (spec.ip.ipAddress, spec.mtu) == (ipv4["ip"], made.program["mtu"])
        assert spec.ipRouteSpec.ipRouteConfig.defaultGateway == ipv4.get("gw")
        assert services(lab) == set(made.program["services"])
        manual = [a.ipAddress for a in spec.ip.ipV6Config.ipV6Address if a.origin == "manual"]
        assert manual == [made.program["ipv6"]["addresses"][0].lower().removesuffix("/64")]

    first = {
        "mtu": 9000,
        "services": ["vmotion"],
        "ipv4": STATIC | {"gw": "192.0.2.1"},
        "ipv6": {"addresses": ["2001:DB8::21/64"], "gw": "2001:db8:0::1"},
    }
    update = {
        "mtu": 1500,
        "mac": "00:50:56:60:12:AB",
        "services": ["vsan", "management"],
        "ipv4": STATIC | {"ip": "192.0.2.22"},
        "ipv6": {"addresses": ["2001:db8::22/64"], "autoconfig": True},
    }

    def drift(_):
        managers(lab).virtualNicManager.DeselectVnicForNicType("vsan", "vmk1")

    lifecycle("Vnic", program | first, update=update, drift=drift, verify=verify)


def test_it_changes_between_dhcp_and_static_and_moves_between_switches(lab, engine, program):
    made = engine.create("Vnic", program | {"ipv6": {"dhcp": True}})
    made.up(program | {"ipv4": {"dhcp": True}})
    assert (live(lab).ip.dhcp, live(lab).ip.ipV6Config.dhcpV6Enabled) == (True, False)
    assert made.refresh().op == "same"

    group = lab.find("DC0/network/DC0_DVPG0")
    uuid = group.config.distributedVirtualSwitch.uuid
    port = {"portgroup": None, "distributedSwitchPort": uuid, "distributedPortGroup": group.key}
    assert made.up(program | port).op == "update"
    assert live(lab).distributedVirtualPort.portgroupKey == group.key
    assert (live(lab).ip.dhcp, live(lab).ip.ipAddress) == (False, STATIC["ip"])

    made.up(program)
    assert (live(lab).portgroup, made.id) == ("storage", "host-21_vmk1")


def test_what_others_enabled_survives(lab, engine, program):
    made = engine.create("Vnic", program | {"services": ["vmotion"]})
    managers(lab).virtualNicManager.SelectVnicForNicType("vsan", "vmk1")
    managers(lab).networkSystem.UpdateVirtualNic(
        "vmk1", vim.host.VirtualNic.Specification(mtu=9000)
    )
    assert made.refresh().op == "same"
    made.up(program)
    assert (services(lab), live(lab).mtu) == ({"vsan"}, 9000)


def test_a_host_is_not_cut_off(lab, engine, program):
    with pytest.raises(Failed, match="only management adapter"):
        engine.import_("Vnic", f"{HOST}_vmk0").destroy()
    made = engine.create("Vnic", program)
    with pytest.raises(Failed, match="ipv4 would leave the adapter without an address"):
        made.up(program | {"ipv4": {"dhcp": False}})
    made.up(program | {"ipv4": None})
    assert live(lab).ip.ipAddress == STATIC["ip"]


def test_a_lost_reply_adds_one_adapter_and_a_new_stack_deletes_first(lab, engine, program):
    lab.mark()
    lab.fault("lost-reply", method="AddVirtualNic")
    made = engine.create("Vnic", program)
    with pytest.raises(Failed, match="pulumi import .* 'host-21_vmk1'"):
        engine.create("Vnic", program, "second")
    assert lab.mutations() == ["AddVirtualNic"]

    assert made.up(program | {"netstack": "vmotion"}).delete_before_replace
    assert live(lab).netStackInstanceKey == "vmotion"


def test_bad_input_names_the_property(engine, program):
    cases = [
        ({"portgroup": None}, "portgroup is missing"),
        ({"portgroup": "absent"}, "portgroup: the host has no port group absent"),
        ({"ipv4": {"ip": "192.0.2.21/24"}}, "ipv4.ip must be an IPv4 address"),
        ({"ipv4": STATIC | {"netmask": "255.0.255.0"}}, "ipv4.netmask must be a netmask"),
        ({"ipv6": {"addresses": ["2001:db8::1"]}}, r"ipv6.addresses\[0\].*prefix length"),
        ({"distributedSwitchPort": "dvs-8"}, "distributedSwitchPort must be.*UUID"),
        ({"netstack": "vmotion", "services": ["vsan"]}, "netstack .*services"),
    ]
    with engine.shared():
        for edit, message in cases:
            with pytest.raises(Failed, match=message):
                engine.create("Vnic", program | edit)


def test_another_adapter_that_took_its_name_is_left_alone(lab, engine, program):
    made = engine.create("Vnic", program)
    state, system = made.state, managers(lab).networkSystem
    group = {"name": "vsan", "hostSystemId": HOST, "virtualSwitchName": "vSwitch0"}
    engine.create("HostPortGroup", group, "other")
    system.RemoveVirtualNic("vmk1")
    assert system.AddVirtualNic("vsan", vim.host.VirtualNic.Specification()) == "vmk1"

    lab.mark()
    with pytest.raises(Failed, match="no longer exists"):
        made.up(program | {"mtu": 9000})
    assert made.refresh().op == "delete"
    made.state = state
    made.destroy()
    assert lab.mutations() == []


def test_it_is_recognized_by_either_its_mac_address_or_its_port_group(lab, engine, program):
    made, system = engine.create("Vnic", program), managers(lab).networkSystem
    group = {"name": "vsan", "hostSystemId": HOST, "virtualSwitchName": "vSwitch0"}
    engine.create("HostPortGroup", group, "other")
    system.UpdateVirtualNic("vmk1", vim.host.VirtualNic.Specification(mac="00:50:56:60:00:01"))
    assert made.refresh().op == "same"
    system.UpdateVirtualNic("vmk1", vim.host.VirtualNic.Specification(portgroup="vsan"))
    assert made.refresh().diff == {"portgroup": "update"}

    both = program | {"mac": "00:50:56:60:00:02"}
    lab.fault("fault", method="UpdateVirtualNic", fault="ConcurrentAccess")
    made.up(both)
    assert (live(lab).portgroup, live(lab).mac) == ("storage", both["mac"])
