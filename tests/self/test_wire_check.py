"""The strict wire check accepts what pyvmomi would send, and each kind of departure fails it."""

import pytest

from harness.wire import WireError, check_request

VSPHERE_7 = "urn:vim25/7.0.0.0"
VSPHERE_8 = "urn:vim25/8.0.3.0"
VM = '<_this type="VirtualMachine">vm-1</_this>'


def envelope(method, content, namespace="vim25"):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>'
        '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"'
        ' xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
        ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">'
        "<s:Header><operationID>1</operationID></s:Header>"
        f'<s:Body><{method} xmlns="urn:{namespace}">{content}</{method}></s:Body></s:Envelope>'
    )


def reconfigure(spec):
    return envelope("ReconfigVM_Task", f"{VM}<spec>{spec}</spec>")


def add_device(device):
    return reconfigure(f"<deviceChange><operation>add</operation>{device}</deviceChange>")


def extra_config(value):
    return reconfigure(f"<extraConfig><key>a</key>{value}</extraConfig>")


DISK = '<device xsi:type="VirtualDisk"><key>-1</key><capacityInKB>1</capacityInKB></device>'
NEW_FIELD = reconfigure("<sevEnabled>true</sevEnabled>")
FOLDER = '<_this type="Folder">group-v1</_this>'


@pytest.mark.parametrize(
    "body",
    [
        reconfigure("<name>a &amp; b</name><numCPUs>2</numCPUs><memoryMB>64</memoryMB>"),
        reconfigure("<annotation></annotation>"),
        reconfigure('<files xsi:type="VirtualMachineFileInfo"/>'),
        add_device(DISK),
        extra_config('<value xsi:type="xsd:string">b</value>'),
        extra_config('<value xsi:type="xsd:long">1</value>'),
        NEW_FIELD,
        envelope("PowerOffVM_Task", VM),
        envelope("Rename_Task", f"{VM}<newName>b</newName>"),
        envelope("MoveIntoFolder_Task", FOLDER + '<list type="Folder">a</list>' * 2),
        envelope("RetrieveServiceContent", '<_this type="ServiceInstance">ServiceInstance</_this>'),
    ],
    ids=lambda body: "",
)
def test_a_correct_request_passes(body):
    check_request(body, VSPHERE_8)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        pytest.param(
            reconfigure("<memoryMB>64</memoryMB><numCPUs>2</numCPUs>"),
            r"comes back with \['numCPUs', 'memoryMB'\]",
            id="wrong order",
        ),
        pytest.param(
            envelope(
                "CreateSnapshot_Task", VM + "<memory>1</memory><name>a</name><quiesce>0</quiesce>"
            ),
            r"comes back with \['_this', 'name', 'memory'",
            id="wrong order of arguments",
        ),
        pytest.param(reconfigure("<numCpus>2</numCpus>"), "Error.*numCpus", id="unknown element"),
        pytest.param(envelope("PowerOffVM_Task", f"{VM}<a/>"), "takes no a", id="unknown argument"),
        pytest.param(envelope("PowerOffVM_Task", FOLDER), "has no method", id="wrong target"),
        pytest.param(
            add_device(DISK.replace("<capacityInKB>1</capacityInKB>", "")),
            "comes back with.*capacityInKB",
            id="missing required field",
        ),
        pytest.param(envelope("Rename_Task", VM), "newName.* not optional", id="missing argument"),
        pytest.param(
            add_device(DISK.replace(' xsi:type="VirtualDisk"', "")),
            "Error.*capacityInKB",
            id="subtype without xsi:type",
        ),
        pytest.param(extra_config("<value>b</value>"), "TypeError", id="any without xsi:type"),
        pytest.param(reconfigure("<name>a</name>" * 2), r"with \['name'\]", id="repeated field"),
        pytest.param(reconfigure("<numCPUs>2.5</numCPUs>"), "ValueError", id="not an integer"),
        pytest.param(add_device(DISK).replace(">add<", ">insert<"), "Error.*insert", id="bad enum"),
    ],
)
def test_a_departure_fails(body, complaint):
    check_request(add_device(DISK), VSPHERE_8)  # a similar request that passed must not excuse it
    with pytest.raises(WireError, match=complaint):
        check_request(body, VSPHERE_8)


def test_what_is_newer_than_the_negotiated_version_fails():
    check_request(NEW_FIELD, VSPHERE_8)
    with pytest.raises(WireError, match=r"holds \['sevEnabled'\], but comes back with \[\]"):
        check_request(NEW_FIELD, VSPHERE_7)

    clock = add_device('<device xsi:type="VirtualPrecisionClock"><key>-1</key></device>')
    check_request(clock, VSPHERE_7)
    with pytest.raises(WireError, match="VirtualPrecisionClock, which is too new"):
        check_request(clock, "urn:vim25/6.7")


def test_storage_policy_requests_are_checked_too():
    manager = '<_this type="PbmProfileProfileManager">ProfileManager</_this>'
    ids = "<profileIds><uniqueId>a</uniqueId></profileIds>"
    check_request(envelope("PbmRetrieveContent", manager + ids, "pbm"), "urn:pbm/2.0")
    with pytest.raises(WireError, match="uniqueId"):
        check_request(
            envelope("PbmRetrieveContent", f"{manager}<profileIds/>", "pbm"), "urn:pbm/2.0"
        )


def test_vsan_requests_are_checked_too():
    def check(spec):
        system = '<_this type="VsanVcClusterConfigSystem">vsan-cluster-config-system</_this>'
        cluster = '<cluster type="ClusterComputeResource">domain-c7</cluster>'
        body = f"{system}{cluster}<vsanReconfigSpec>{spec}</vsanReconfigSpec>"
        check_request(envelope("VsanClusterReconfig", body, "vsan"), "urn:vsan/8.0.0.4")

    modify, unmap = "<modify>true</modify>", "<unmapConfig><enable>true</enable></unmapConfig>"
    check(modify + unmap)
    with pytest.raises(WireError, match="comes back with"):
        check(unmap + modify)
