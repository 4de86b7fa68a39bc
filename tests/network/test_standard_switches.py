import pytest

from harness import Failed, Unknown

HOST = "host-21"


def system(lab, host=HOST):
    return lab.object("HostSystem", host).configManager.networkSystem


def live_switch(lab, name="storage"):
    return next(s for s in system(lab).networkInfo.vswitch if s.name == name)


def live_group(lab, name="iscsi"):
    return next(g for g in system(lab).networkInfo.portgroup if g.spec.name == name)


def switch(**more):
    nics = {"networkAdapters": ["vmnic2", "vmnic1"], "activeNics": ["vmnic1"]}
    return {"name": "storage", "hostSystemId": HOST} | nics | more


def group(**more):
    return {"name": "iscsi", "hostSystemId": HOST, "virtualSwitchName": "vSwitch0"} | more


SHAPING = {
    "shapingEnabled": True,
    "shapingAverageBandwidth": 5_000_000_000,
    "shapingPeakBandwidth": 6_000_000_000,
    "shapingBurstSize": 1024,
}
POLICY = SHAPING | {
    "allowForgedTransmits": False,
    "allowMacChanges": False,
    "allowPromiscuous": True,
    "checkBeacon": True,
    "failback": False,
    "notifySwitches": False,
    "teamingPolicy": "failover_explicit",
}


def settings(policy):
    security, teaming, shaping = policy.security, policy.nicTeaming, policy.shapingPolicy
    return {
        "allowForgedTransmits": security.forgedTransmits,
        "allowMacChanges": security.macChanges,
        "allowPromiscuous": security.allowPromiscuous,
        "checkBeacon": teaming.failureCriteria.checkBeacon,
        "failback": not teaming.rollingOrder,
        "notifySwitches": teaming.notifySwitches,
        "teamingPolicy": teaming.policy,
        "shapingEnabled": shaping.enabled,
        "shapingAverageBandwidth": shaping.averageBandwidth,
        "shapingPeakBandwidth": shaping.peakBandwidth,
        "shapingBurstSize": shaping.burstSize,
    }


def test_switch_lifecycle(lab, lifecycle):
    def verify(made):
        live = live_switch(lab)
        assert live.mtu == made.program["mtu"]
        assert sorted(live.spec.bridge.nicDevice) == sorted(made.program["networkAdapters"])
        assert "checkBeacon" not in made.program or settings(live.spec.policy) == POLICY

    update = POLICY | {
        "mtu": 1600,
        "numberOfPorts": 256,
        "beaconInterval": 2,
        "linkDiscoveryOperation": "both",
        "networkAdapters": ["vmnic1", "vmnic2", "vmnic3"],
        "activeNics": ["vmnic3", "vmnic2"],
        "standbyNics": ["vmnic1"],
    }
    lifecycle("HostVirtualSwitch", switch(mtu=9000), update=update, verify=verify)


def test_port_group_lifecycle(lab, lifecycle):
    def verify(made):
        live = live_group(lab)
        assert live.spec.vlanId == made.program["vlanId"]
        assert "checkBeacon" not in made.program or settings(live.computedPolicy) == POLICY

    update = POLICY | {"vlanId": 4095, "activeNics": [], "standbyNics": ["vmnic0"]}
    lifecycle("HostPortGroup", group(vlanId=50), update=update, verify=verify)


@pytest.mark.lab("-esxi")
def test_an_internal_switch_and_its_port_group_on_esxi(lab, engine, lifecycle):
    internal = switch(hostSystemId="ha-host", networkAdapters=[], activeNics=[])
    made = engine.create("HostVirtualSwitch", internal | {"linkDiscoveryProtocol": "cdp"})
    assert made.refresh().op == "same"

    def verify(made):
        assert made.outputs["networkId"] == "HaNetwork-a: <b>"

    program = group(name="a: <b>", hostSystemId="ha-host", virtualSwitchName="storage")
    lifecycle("HostPortGroup", program, update={"vlanId": 7}, verify=verify, drift=False)


def test_a_port_group_inherits_all_but_security(lab, engine):
    engine.create("HostVirtualSwitch", switch(), "switch")
    program = group(virtualSwitchName="storage")
    made = engine.create("HostPortGroup", program)
    assert made.outputs["computedPolicy"]["allow_forged_transmits"] == "false"
    assert made.outputs["computedPolicy"]["active_nics.0"] == "vmnic1"
    imported = engine.import_("HostPortGroup", f"{HOST}:iscsi").program
    # Import may spell out the security settings, which are the port group's own.
    assert {key: value for key, value in imported.items() if value is not False} == program

    assert (
        made.up(program | {"allowForgedTransmits": True, "activeNics": ["vmnic2"]}).op == "update"
    )
    own = live_group(lab).spec.policy
    assert (own.security.forgedTransmits, own.security.macChanges) == (True, False)

    made.up(program)
    own = live_group(lab).spec.policy
    assert (own.security.forgedTransmits, own.nicTeaming.nicOrder) == (False, None)


def test_port_groups_of_one_name_export_one_network(lab, engine):
    hosts = [HOST, "host-37"]
    made = [engine.create("HostPortGroup", group(name="v 10/24", hostSystemId=h)) for h in hosts]
    network = engine.invoke("getNetwork", {"name": "v 10/24", "datacenterId": lab.datacenter_id})
    assert [each.outputs["networkId"] for each in made] == [network["id"]] * 2


def test_an_adapter_that_is_not_known_yet_passes_the_preview(engine):
    program = switch(networkAdapters=[Unknown("vmnic1")], standbyNics=[])
    assert engine.resource("HostVirtualSwitch").up(program).outputs["networkAdapters"] == ["vmnic1"]


def test_what_others_gave_a_switch_survives(lab, engine):
    made = engine.create("HostVirtualSwitch", switch())
    spec = live_switch(lab).spec
    spec.bridge.nicDevice.append("vmnic4")
    spec.policy.security.allowPromiscuous = True
    system(lab).UpdateVirtualSwitch("storage", spec)
    assert made.refresh().op == "same"

    made.up(switch(networkAdapters=["vmnic1"]))
    spec = live_switch(lab).spec
    assert list(spec.bridge.nicDevice) == ["vmnic1", "vmnic4"]
    assert spec.policy.security.allowPromiscuous


def test_a_switch_with_port_groups_is_not_deleted(lab, engine):
    parent = engine.create("HostVirtualSwitch", switch(), "switch")
    child = engine.create("HostPortGroup", group(virtualSwitchName="storage"))
    with pytest.raises(Failed, match="not empty.*iscsi"):
        parent.destroy()
    system(lab).RemoveVirtualSwitch("storage")
    assert child.refresh().op == "delete"


def test_a_port_group_in_use_is_not_deleted(engine):
    management = engine.import_("HostPortGroup", f"{HOST}:Management Network")
    assert management.outputs["ports"][0]["type"] == "host"
    with pytest.raises(Failed, match="in use"):
        management.destroy()


def test_a_host_out_of_reach_is_an_error_and_one_that_is_gone_is_not(lab, engine):
    host = lab.object("HostSystem", HOST)
    made = engine.create("HostPortGroup", group())
    lab.wait(host.DisconnectHost_Task())
    with pytest.raises(Failed, match="host-21 is disconnected"):
        made.refresh()
    lab.wait(host.parent.Destroy_Task())
    assert made.refresh().op == "delete"


@pytest.mark.parametrize(
    ("token", "program", "method"),
    [
        ("HostVirtualSwitch", switch(), "AddVirtualSwitch"),
        ("HostPortGroup", group(), "AddPortGroup"),
    ],
)
def test_a_lost_reply_is_looked_into_and_a_name_is_never_taken_over(
    lab, engine, token, program, method
):
    lab.fault("lost-reply", method=method)
    made = engine.create(token, program)
    with pytest.raises(Failed, match=f"pulumi import .* '{made.id}'"):
        engine.create(token, program, "second")
    assert lab.mutations() == [method]


def test_a_switch_is_reset_where_the_program_drops_a_setting(lab, engine):
    made = engine.create("HostVirtualSwitch", switch(mtu=9000, standbyNics=["vmnic2"]) | POLICY)
    made.up(switch())
    live = live_switch(lab)
    assert (live.mtu, live.spec.policy.nicTeaming.nicOrder.standbyNic) == (1500, [])
    assert live.spec.policy.security.forgedTransmits
    assert not live.spec.policy.shapingPolicy.enabled


def test_bad_input_names_the_property(engine):
    cases = [
        ("HostVirtualSwitch", switch(hostSystemId="DC0_H0"), "hostSystemId must be.*getHost"),
        ("HostVirtualSwitch", switch(hostSystemId="host-999"), "hostSystemId: there is no host"),
        ("HostVirtualSwitch", switch(activeNics=["vmnic5"]), r"activeNics\[0\].*networkAdapters"),
        (
            "HostVirtualSwitch",
            switch(standbyNics=["vmnic1"]),
            r"standbyNics\[0\] names vmnic1 again",
        ),
        ("HostPortGroup", group(virtualSwitchName="absent"), "virtualSwitchName: .*vSwitch0"),
    ]
    with engine.shared():
        for token, program, message in cases:
            with pytest.raises(Failed, match=message):
                engine.create(token, program)


def test_a_setting_that_a_port_group_inherits_is_no_output_but_is_compared(lab, engine):
    program = {"name": "dmz", "hostSystemId": "host-21", "virtualSwitchName": "vSwitch0"}
    group = engine.create("HostPortGroup", program)
    assert group.outputs["computedPolicy"]["notify_switches"] == "true"
    assert not {"notifySwitches", "activeNics", "shapingBurstSize"} & set(group.outputs)
    in_force = program | {"notifySwitches": True, "activeNics": ["vmnic0"]}
    assert engine.import_("HostPortGroup", group.id).preview(in_force).op == "same"
    assert group.preview(in_force).diff == {"activeNics": "add", "notifySwitches": "add"}
    assert group.preview(program | {"activeNics": []}).op == "update"
    assert group.up(program | {"notifySwitches": False}).diff == {"notifySwitches": "update"}
    assert group.outputs["notifySwitches"] is False
    assert group.outputs["computedPolicy"]["notify_switches"] == "false"


@pytest.mark.parametrize("token", ["HostVirtualSwitch", "HostPortGroup"])
def test_shaping_without_its_rates_is_refused_at_preview(engine, token):
    own = {"networkAdapters": [], "activeNics": []}
    program = {"hostSystemId": "host-21"}
    program |= {"virtualSwitchName": "vSwitch0"} if token == "HostPortGroup" else own
    shaped = program | {"shapingEnabled": True, "shapingAverageBandwidth": 1000}
    for resource in engine.resource(token), engine.create(token, program):
        with pytest.raises(Failed, match="shapingPeakBandwidth is needed by shapingEnabled"):
            resource.preview(shaped)


def test_a_port_group_keeps_a_declared_value_that_it_used_to_inherit(lab, engine):
    parent = engine.create("HostVirtualSwitch", switch() | POLICY, "switch")
    program = group(virtualSwitchName="storage")
    made = engine.create("HostPortGroup", program)
    assert made.up(program | POLICY | {"activeNics": ["vmnic1"]}).op == "update"
    parent.up(switch(activeNics=["vmnic2"]))
    in_force = live_group(lab).computedPolicy
    assert (settings(in_force), in_force.nicTeaming.nicOrder.activeNic) == (POLICY, ["vmnic1"])
    assert made.refresh().op == made.preview().op == "same"


def test_an_inherited_value_declared_at_import_is_enforced_and_pinned_later(lab, engine):
    parent = engine.create("HostVirtualSwitch", switch(), "switch")
    program = group(virtualSwitchName="storage")
    made = engine.import_("HostPortGroup", engine.create("HostPortGroup", program).id)
    program |= {"notifySwitches": True, "failback": True}
    assert made.up(program).op == made.preview().op == "same"

    parent.up(switch(notifySwitches=False))
    assert made.refresh().diff == {"notifySwitches": "update"}
    made.up()
    own = live_group(lab).spec.policy
    assert (own.nicTeaming.notifySwitches, own.nicTeaming.rollingOrder) == (True, False)
    assert (own.nicTeaming.policy, own.nicTeaming.nicOrder) == (None, None)
