from harness import EXAMPLES


def test_the_switch_is_built_left_alone_and_taken_down(lab, new_stack):
    stack = new_stack(EXAMPLES / "distributed-switch-yaml" / "Pulumi.yaml")
    assert list(stack.preview().changes.values()) == ["create"] * 5
    assert list(stack.up().changes.values()) == ["create"] * 5
    servers = lab.find("DC0/network/servers")
    assert stack.outputs() == {"serversNetworkId": servers.key}
    assert servers.config.defaultPortConfig.vlan.vlanId == 120
    (host,) = servers.host
    adapter = host.configManager.networkSystem.networkInfo.vnic[-1].spec
    assert adapter.distributedVirtualPort.portgroupKey == lab.find("DC0/network/vmotion").key

    lab.mark()
    assert stack.refresh().changes == stack.up().changes == {}
    assert lab.mutations() == []

    stack.destroy()
    assert lab.find("DC0/network/core") is None
