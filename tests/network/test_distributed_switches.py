import pytest
from pyVmomi import vim

from harness import Failed

SWITCH = "DistributedVirtualSwitch"
GROUP = "DistributedPortGroup"
MAPPING = "DistributedVirtualSwitchPvlanMapping"
CLASSES = [
    "management",
    "faultTolerance",
    "vmotion",
    "virtualMachine",
    "iSCSI",
    "nfs",
    "hbr",
    "vsan",
    "vdp",
    "backupNfc",
]
Vmware = vim.dvs.VmwareDistributedVirtualSwitch

PORTS = {
    "activeUplinks": ["up2"],
    "standbyUplinks": ["up1"],
    "teamingPolicy": "failover_explicit",
    "checkBeacon": True,
    "failback": False,
    "notifySwitches": False,
    "allowForgedTransmits": True,
    "allowMacChanges": True,
    "allowPromiscuous": True,
    "blockAllPorts": True,
    "directpathGen2Allowed": True,
    "netflowEnabled": True,
    "txUplink": True,
    "ingressShapingEnabled": True,
    "ingressShapingAverageBandwidth": 1,
    "ingressShapingPeakBandwidth": 2,
    "ingressShapingBurstSize": 3,
    "egressShapingEnabled": True,
    "egressShapingAverageBandwidth": 4,
    "egressShapingPeakBandwidth": 5_000_000_000,
    "egressShapingBurstSize": 6,
}
COLLECTOR = {"netflowCollectorIpAddress": "192.0.2.9", "netflowCollectorPort": 2055}


def port_settings(setting):
    teaming, security = setting.uplinkTeamingPolicy, setting.securityPolicy
    found = {
        "activeUplinks": teaming.uplinkPortOrder.activeUplinkPort,
        "standbyUplinks": teaming.uplinkPortOrder.standbyUplinkPort,
        "teamingPolicy": teaming.policy.value,
        "checkBeacon": teaming.failureCriteria.checkBeacon.value,
        "failback": not teaming.rollingOrder.value,
        "notifySwitches": teaming.notifySwitches.value,
        "allowForgedTransmits": security.forgedTransmits.value,
        "allowMacChanges": security.macChanges.value,
        "allowPromiscuous": security.allowPromiscuous.value,
        "blockAllPorts": setting.blocked.value,
        "directpathGen2Allowed": setting.vmDirectPathGen2Allowed.value,
        "netflowEnabled": setting.ipfixEnabled.value,
        "txUplink": setting.txUplink.value,
    }
    for side, shaping in ("ingress", setting.inShapingPolicy), ("egress", setting.outShapingPolicy):
        for name in "enabled", "averageBandwidth", "peakBandwidth", "burstSize":
            found[f"{side}Shaping{name[0].upper()}{name[1:]}"] = getattr(shaping, name).value
    return found


def switch(**more):
    return {"name": "core", "datacenterId": "datacenter-1", "uplinks": ["up1", "up2"]} | more


def group(parent, **more):
    return {"name": "servers", "distributedVirtualSwitchUuid": parent.id} | more


def pvlan(primary, secondary, kind):
    return {"primaryVlanId": primary, "secondaryVlanId": secondary, "pvlanType": kind}


def member(host, *devices):
    return {"hostSystemId": host, "devices": list(devices)}


def config(lab, name="core"):
    return lab.find(f"DC0/network/{name}").config


def reconfigure(lab, name="core", **changes):
    live = lab.find(f"DC0/network/{name}")
    spec = Vmware.ConfigSpec(configVersion=live.config.configVersion, **changes)
    lab.wait(live.ReconfigureDvs_Task(spec))


def adapters(lab):
    return {
        each.config.host._moId: {
            a.pnicDevice: a.uplinkPortKey for a in each.config.backing.pnicSpec
        }
        for each in config(lab).host
    }


def test_switch_lifecycle(lab, lifecycle):
    traffic = {}
    for number, key in enumerate(CLASSES, 1):
        values = {"MaximumMbit": 100 * number, "ReservationMbit": number, "ShareCount": 10 + number}
        traffic |= {key.lower() + k: v for k, v in (values | {"ShareLevel": "custom"}).items()}
    update = {
        "name": "core 2/b",
        "description": "<Core> & more",
        "contactName": "Network team",
        "contactDetail": "Room 2",
        "maxMtu": 9000,
        "ipv4Address": "192.0.2.2",
        "linkDiscoveryProtocol": "lldp",
        "linkDiscoveryOperation": "both",
        "multicastFilteringMode": "legacyFiltering",
        "networkResourceControlEnabled": True,
        "netflowActiveFlowTimeout": 70,
        "netflowIdleFlowTimeout": 20,
        "netflowInternalFlowsOnly": True,
        "netflowObservationDomainId": 4_000_000_000,
        "netflowSamplingRate": 5,
        "lacpMode": "active",
        "vlanId": 7,
        "hosts": [member("host-47", "vmnic3", "vmnic2"), {"hostSystemId": "host-21"}],
        "pvlanMappings": [pvlan(300, 301, "isolated"), pvlan(300, 300, "promiscuous")],
    }

    def verify(made):
        live = lab.content.dvSwitchManager.QueryDvsByUuid(made.id).config
        hosts = {each.config.host._moId for each in live.host}
        assert hosts == {each["hostSystemId"] for each in made.program["hosts"]}
        if "maxMtu" not in made.program:
            return
        assert (live.name, live.maxMtu, live.contact.contact) == ("core 2%2fb", 9000, "Room 2")
        assert port_settings(live.defaultPortConfig) == PORTS
        for each in live.infrastructureTrafficResourceConfig:
            info, number = each.allocationInfo, CLASSES.index(each.key) + 1
            expected = (100 * number, number, 10 + number)
            assert (info.limit, info.reservation, info.shares.shares) == expected

    lifecycle(
        SWITCH,
        switch(version="8.0.0", hosts=[member("host-37", "vmnic2")]),
        update=update | PORTS | COLLECTOR | traffic,
        drift=lambda _: reconfigure(lab, "core 2%2fb", maxMtu=1500),
        import_id=lambda _: "/DC0/network/core 2%2fb",
        verify=verify,
    )


def test_port_group_lifecycle(lab, engine, lifecycle):
    parent = engine.create(SWITCH, switch() | COLLECTOR, "switch")
    flags = (
        "block netflow networkResourcePool securityPolicy shaping trafficFilter uplinkTeaming vlan"
    )
    update = {f"{flag}OverrideAllowed": True for flag in flags.split()} | {
        "name": "trunk",
        "description": "Nested hosts",
        "numberOfPorts": 16,
        "autoExpand": False,
        "portNameFormat": "<portgroupName>-<portIndex>",
        "livePortMovingAllowed": True,
        "portConfigResetAtDisconnect": True,
        "vlanId": None,
        "vlanRanges": [{"minVlan": 200, "maxVlan": 299}, {"minVlan": 10, "maxVlan": 19}],
    }

    def verify(made):
        live = config(lab, made.program["name"])
        assert (made.outputs["key"], live.numPorts) == (live.key, made.program["numberOfPorts"])
        if made.program.get("vlanId"):
            assert live.defaultPortConfig.vlan.vlanId == 120
        else:
            assert [r.start for r in live.defaultPortConfig.vlan.vlanId] == [200, 10]
            assert port_settings(live.defaultPortConfig) == PORTS

    lifecycle(
        GROUP,
        group(parent, vlanId=120, numberOfPorts=32),
        update=update | PORTS,
        import_id=lambda _: "/DC0/network/trunk",
        verify=verify,
    )


def test_mapping_lifecycle(engine, lifecycle):
    parent = engine.create(SWITCH, switch(), "switch")
    program = pvlan(400, 400, "promiscuous") | {"distributedVirtualSwitchId": parent.id}
    lifecycle(MAPPING, program, drift=False)


def test_a_port_group_inherits_what_the_program_leaves_out(lab, engine):
    parent = engine.create(SWITCH, switch(allowPromiscuous=True, vlanId=5), "switch")
    own = {"allowPromiscuous": False, "vlanId": 0, "standbyUplinks": ["up1"]}
    made = engine.create(GROUP, group(parent) | own)
    assert made.outputs["activeUplinks"] == ["up2"]

    parent.up(switch(allowPromiscuous=True, vlanId=5, allowMacChanges=True))
    assert made.refresh().op == "same"
    done = made.up(group(parent))
    assert done.preview.outputs["allowPromiscuous"] is not False
    inherited = {
        "allowPromiscuous": True,
        "allowMacChanges": True,
        "vlanId": 5,
        "standbyUplinks": [],
    }
    assert {name: made.outputs[name] for name in inherited} == inherited
    assert config(lab, "servers").defaultPortConfig.securityPolicy.allowPromiscuous.inherited
    assert engine.import_(GROUP, made.id).program == group(parent)


def test_a_trunk_is_drift_from_untagged_but_added_ports_are_not(lab, engine):
    parent = engine.create(SWITCH, switch(), "switch")
    made = engine.create(GROUP, group(parent, vlanId=0, numberOfPorts=8))
    live = lab.find("DC0/network/servers")
    trunk = Vmware.TrunkVlanSpec(vlanId=[vim.NumericRange(start=0, end=4094)])
    spec = vim.dvs.DistributedVirtualPortgroup.ConfigSpec(
        configVersion=live.config.configVersion,
        numPorts=18,
        defaultPortConfig=Vmware.VmwarePortConfigPolicy(vlan=trunk),
    )
    lab.wait(live.ReconfigureDVPortgroup_Task(spec))
    assert set(made.refresh().diff) == {"vlanId"}
    made.up()
    assert (live.config.defaultPortConfig.vlan.vlanId, live.config.numPorts) == (0, 18)


def test_what_others_added_survives_and_adapters_keep_their_uplinks(lab, engine):
    made = engine.create(SWITCH, switch(hosts=[member("host-37", "vmnic3", "vmnic2")]))
    foreign = vim.dvs.HostMember.ConfigSpec(
        operation="add", host=lab.object("HostSystem", "host-47")
    )
    reconfigure(lab, host=[foreign], maxMtu=1600)
    own = {"distributedVirtualSwitchId": made.id}
    engine.create(MAPPING, pvlan(400, 400, "promiscuous") | own, "mapping")
    assert made.refresh().op == "same"

    before = adapters(lab)["host-37"]
    hosts, mappings = [member("host-37", "vmnic2", "vmnic4")], [pvlan(300, 300, "promiscuous")]
    made.up(switch(hosts=hosts, pvlanMappings=mappings, ignoreOtherPvlanMappings=True))
    after = {"vmnic2": before["vmnic2"], "vmnic4": before["vmnic3"]}
    assert adapters(lab) == {"host-37": after, "host-47": {}}
    assert made.outputs["pvlanMappings"] == mappings

    made.up(switch())
    assert adapters(lab) == {"host-47": {}}
    assert [entry.primaryVlanId for entry in config(lab).pvlanConfig] == [400]
    assert config(lab).maxMtu == 1600


def test_concurrent_edits_do_not_lose_each_other(lab, engine):
    parent = engine.create(SWITCH, switch(), "switch")

    def add(vlan):
        program = pvlan(vlan, vlan, "promiscuous") | {"distributedVirtualSwitchId": parent.id}
        return engine.create(MAPPING, program, f"vlan-{vlan}")

    engine.parallel(add, range(1, 9))
    lab.mark()
    lab.fault("hold", method="ReconfigureDvs_Task")
    running = engine.start(parent.up, switch(maxMtu=9000), preview=False)
    lab.wait_for_request("ReconfigureDvs_Task")
    reconfigure(lab, description="meanwhile")
    lab.clear_faults()
    running.result()
    live = config(lab)
    assert (len(live.pvlanConfig), live.maxMtu, live.description) == (8, 9000, "meanwhile")
    assert lab.mutations() == ["ReconfigureDvs_Task"] * 2


def test_a_switch_moves_and_upgrades_in_place_and_never_goes_back(lab, engine):
    engine.create(
        "Folder", {"path": "edge", "type": "network", "datacenterId": "datacenter-1"}, "f"
    )
    made = engine.create(SWITCH, switch(version="7.0.3"))
    done = made.up(switch(version="8.0.0", folder="/edge/", uplinks=["left", "right", "spare"]))
    assert done.op == "update"
    assert "cannot be undone" in done.preview.warnings[0]
    assert config(lab, "edge/core").productInfo.version == "8.0.0"
    found = engine.invoke("getDistributedVirtualSwitch", {"name": "core"})
    assert (found["id"], found["uplinks"]) == (made.id, ["left", "right", "spare"])

    with pytest.raises(Failed, match="version cannot go back from 8.0.0") as error:
        made.up(made.program | {"version": "7.0.3"})
    assert error.value.in_preview


def test_switches_port_groups_and_hosts_carry_tags_and_attributes(lab, engine):
    with engine.shared():
        category = {"name": "site", "cardinality": "SINGLE", "associableTypes": ["HostSystem"]}
        category["associableTypes"] += [
            "VmwareDistributedVirtualSwitch",
            "DistributedVirtualPortgroup",
        ]
        category_id = engine.create("TagCategory", category, "category").id
        tag = engine.create("Tag", {"name": "north", "categoryId": category_id}, "tag").id
        attribute = engine.create("CustomAttribute", {"name": "owner"}, "attribute").id
        labels = {"tags": [tag], "customAttributes": {attribute: "ops"}}
        parent = engine.create(SWITCH, switch() | labels, "switch")
        login = {"hostname": "esx9", "username": "root", "password": "host-password"}
        host = engine.create("Host", login | {"cluster": "domain-c28"} | labels, "host")
        for made in parent, engine.create(GROUP, group(parent) | labels), host:
            seen = engine.get(made.token, made.id)
            assert {name: seen[name] for name in labels} == labels


def test_containers_are_not_deleted_with_their_contents(lab, engine):
    with pytest.raises(Failed, match="not empty.*DC0_H0_VM0"):
        engine.import_(GROUP, "/DC0/network/DC0_DVPG0").destroy()
    parent = engine.create(SWITCH, switch(), "switch")
    own = {"distributedVirtualSwitchId": parent.id}
    mapping = engine.create(MAPPING, pvlan(9, 9, "promiscuous") | own, "mapping")
    child = engine.create(GROUP, group(parent, type="ephemeral", portPrivateSecondaryVlanId=9))
    with pytest.raises(Failed, match="not empty.*port groups servers$"):
        parent.destroy()

    lab.wait(lab.find("DC0/network/core").Destroy_Task())
    assert (child.refresh().op, mapping.refresh().op) == ("delete", "delete")


def test_bad_input_names_the_property(engine):
    parent = engine.create(SWITCH, switch(), "switch")
    own = {"distributedVirtualSwitchId": parent.id}
    engine.create(GROUP, group(parent), "group")
    cases = [
        (SWITCH, switch(), "pulumi import .* '/DC0/network/core'"),
        (SWITCH, switch(folder="absent"), "folder: there is no folder"),
        (SWITCH, switch(version="8"), "version must be three numbers"),
        (SWITCH, switch(hosts=[member("esx1")]), r"hosts\[0\].hostSystemId must be.*getHost"),
        (SWITCH, switch(pvlanMappings=[pvlan(1, 1, "isolated")]), r"\[0\].pvlanType must be"),
        (GROUP, group(parent), "pulumi import .* 'dvportgroup-"),
        (GROUP, group(parent, distributedVirtualSwitchUuid="dvs-8"), "getDistributedVirtualSwitch"),
        (GROUP, group(parent, vlanId=1, portPrivateSecondaryVlanId=2), "vlanId cannot be set"),
        (GROUP, group(parent, vlanRanges=[{"minVlan": 9, "maxVlan": 1}]), "minVlan is above"),
        (MAPPING, pvlan(1, 2, "community") | own, "primaryVlanId: .*no promiscuous mapping"),
    ]
    with engine.shared():
        for token, program, message in cases:
            with pytest.raises(Failed, match=message):
                engine.create(token, program)
        with pytest.raises(Failed, match="no distributed switch named"):
            engine.invoke("getDistributedVirtualSwitch", {"name": "servers"})


@pytest.mark.lab("-esxi")
def test_esxi_has_no_distributed_switches(engine):
    with pytest.raises(Failed, match="needs vCenter"):
        engine.create(SWITCH, switch(datacenterId="ha-datacenter"))


@pytest.mark.parametrize("setting", [{"netflowEnabled": True}, {"portPrivateSecondaryVlanId": 40}])
def test_a_port_setting_that_the_switch_cannot_serve_is_named(lab, engine, setting):
    switch = engine.create("DistributedVirtualSwitch", {"datacenterId": lab.datacenter_id})
    group = {"distributedVirtualSwitchUuid": switch.id}
    for resource, program in (
        (switch, switch.program),
        (engine.resource("DistributedPortGroup", "new"), group),
        (engine.create("DistributedPortGroup", group, "old"), group),
    ):
        with pytest.raises(Failed, match=f"{next(iter(setting))}: first"):
            resource.up(program | setting, preview=False)


RANGES = [{"minVlan": 10, "maxVlan": 19}, {"minVlan": 30, "maxVlan": 39}]


@pytest.mark.parametrize(
    ("of_switch", "declared"),
    [({"vlanId": 5}, {"vlanId": 5}), ({"vlanRanges": RANGES}, {"vlanRanges": RANGES[::-1]})],
)
def test_a_port_group_keeps_a_declared_value_that_it_used_to_inherit(
    lab, engine, of_switch, declared
):
    parent = engine.create(SWITCH, switch() | COLLECTOR | PORTS | of_switch, "switch")
    made = engine.create(GROUP, group(parent))
    assert set(made.up(group(parent) | PORTS | declared).diff) == {*PORTS, *declared}
    parent.up(switch() | COLLECTOR)
    setting = config(lab, "servers").defaultPortConfig
    assert (port_settings(setting), setting.vlan.inherited) == (PORTS, False)
    assert made.refresh().op == made.preview().op == "same"


def test_an_inherited_value_declared_at_import_is_enforced_and_pinned_later(lab, engine):
    parent = engine.create(SWITCH, switch(), "switch")
    made = engine.import_(GROUP, engine.create(GROUP, group(parent)).id)
    own = {"allowPromiscuous": False, "allowMacChanges": False, "allowForgedTransmits": False}
    assert made.up(group(parent) | own).op == made.preview().op == "same"

    parent.up(switch(allowPromiscuous=True))
    assert made.refresh().diff == {"allowPromiscuous": "update"}
    parent.up(switch(allowPromiscuous=True, allowForgedTransmits=True))
    made.up(ignore_changes=["allowForgedTransmits"])
    security = config(lab, "servers").defaultPortConfig.securityPolicy
    for pinned in security.allowPromiscuous, security.macChanges:
        assert (pinned.value, pinned.inherited) == (False, False)
    assert security.forgedTransmits.inherited


def test_case_129_an_ephemeral_port_group_is_not_told_to_expand(lab, engine):
    program = group(engine.create(SWITCH, switch(), "switch"), type="ephemeral")
    made = engine.resource(GROUP, "group")
    made.up(program)
    assert "autoExpand has no effect" in made.up(program | {"autoExpand": True}).preview.warnings[0]
    made.up(program | {"autoExpand": True, "description": "edited"})
    assert made.refresh().op == made.preview().op == "same"
    assert [call.name for call in lab.requests() if "<autoExpand" in call.body] == []

    made.up(program | {"autoExpand": True, "type": "earlyBinding"})
    assert config(lab, program["name"]).autoExpand is True


def test_case_132_the_two_override_flags_agree(lab, engine):
    program = group(engine.create(SWITCH, switch(), "switch"))
    made = engine.resource(GROUP, "group")
    for allowed in True, False, True:
        made.up(program | {"securityPolicyOverrideAllowed": allowed})
        assert config(lab, program["name"]).policy.macManagementOverrideAllowed is allowed
