"""Customization and addresses."""

import pytest

from harness import Failed
from real_servers.checks import DHCP, assert_settled, up

TEMPLATE_ADDRESS = "10.250.0.99"


def test_case_59_a_customization_that_the_template_carries_is_not_ours(lab, vm, clone):
    program = clone("pending-template", DHCP)
    # The second run resumes the first, whose customization was never accepted.
    for _ in range(2):
        with pytest.raises(Failed, match="(?i)pending"):
            vm.up(program)
    assert "PowerOnVM_Task" not in lab.mutations()


@pytest.mark.parametrize("customize", [None, DHCP], ids=["plain", "customized"])
def test_case_60_a_clone_may_get_the_address_of_its_template(lab, vm, clone, customize):
    up(vm, clone("same-lease-template", customize), timeouts={"create": 10})
    assert vm.outputs["defaultIpAddress"] == TEMPLATE_ADDRESS
    assert lab.describe("web")["stage"] in ("address", "ready")
    assert_settled(lab, vm)
    assert vm.outputs["guestIpAddresses"] == [TEMPLATE_ADDRESS]


@pytest.mark.parametrize("routable", [True, False])
def test_a_container_bridge_is_not_the_address_of_the_guest(lab, vm, clone, routable):
    lab.guest(vm="web", step="300ms")
    up(vm, clone("docker-template", waitForGuestNetRoutable=routable))
    assert vm.outputs["defaultIpAddress"].startswith("10.20.")


def test_each_adapter_in_the_subnet_of_the_gateway_gets_it(lab, vm, clone):
    addresses = ["10.1.0.5", "10.1.0.6", "10.2.0.5"]
    adapters = [{"ipv4Address": address, "ipv4Netmask": 24} for address in addresses]
    customize = DHCP | {"networkInterfaces": adapters, "ipv4Gateway": "10.1.0.1"}
    up(vm, clone(customize=customize, networkInterfaces=[{"networkId": lab.network_id}] * 3))
    [request] = [call for call in lab.requests() if "<nicSettingMap" in call.body and call.mutates]
    sent = [each.findtext("adapter/gateway") for each in request.xml.iter("nicSettingMap")]
    assert sent == ["10.1.0.1", "10.1.0.1", None]
