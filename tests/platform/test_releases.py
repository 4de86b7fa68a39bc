"""Fault case 130: what a server is too old for is refused in the preview, and never sent."""

import pytest

from harness import Failed

UUID = "aa6d5a82-1c88-45da-85d3-3d74b91a5bad"


@pytest.mark.lab("-vsphere", "7", "-update", "1")
def test_case_130_a_preview_knows_what_the_server_lacks(lab, engine, minimal):
    resources = [
        ("SupervisorV2", minimal, "8.0"),
        ("Zone", {"name": "hall"}, "8.0"),
        ("Namespace", {"name": "team", "supervisor": UUID}, "8.0"),
        ("ConfigurationProfile", {"clusterId": "domain-c28", "configuration": "{}"}, "8.0 U1"),
        ("VirtualMachineClass", {"name": "small", "cpus": 1, "memory": 512}, "7.0 U2"),
        ("OfflineSoftwareDepot", {"location": "https://depot.invalid/a.zip"}, "7.0 U3"),
    ]
    lookups = {
        "getZone": {"name": "hall"},
        "getNamespace": {"name": "team"},
        "getConfigurationProfile": {"clusterId": "domain-c28"},
    }
    with engine.shared():
        for token, program, needed in resources:
            with pytest.raises(Failed, match=f"vCenter {needed} or later, and this is 7.0 U1"):
                engine.resource(token).preview(program)
            with pytest.raises(Failed, match=f"needs vCenter {needed}"):
                engine.create(token, program)
        for token, arguments in lookups.items():
            with pytest.raises(Failed, match="needs vCenter 8.0"):
                engine.invoke(token, arguments)
    assert [call.name for call in lab.requests() if call.protocol == "rest"] == []
