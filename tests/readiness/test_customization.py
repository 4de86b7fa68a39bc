"""Each input of a customization reaches vSphere, or is refused before anything is made."""

import json

import pytest

from harness import UNKNOWN, Failed, Secret

LINUX = {"hostName": "web", "domain": "example.test"}
WINDOWS = {"computerName": "win"}
JOIN = {"joinDomain": "ad.test", "domainAdminUser": "joiner", "domainAdminPassword": "join-<&>-2"}
SECRETS = {"adminPassword": "admin-Secret1", "productKey": "AAAAA-BBBBB"}
STATIC = {"ipv4Address": "192.0.2.10", "ipv4Netmask": 24}


def leaves(element, path=""):
    """The texts of an element by path, those of a repeated one joined with `|`."""
    found = {}
    for child in element:
        inner = (
            leaves(child, f"{path}{child.tag}/") if len(child) else {path + child.tag: child.text}
        )
        for key, text in inner.items():
            found[key] = f"{found[key]}|{text}" if key in found else text
    return found


@pytest.fixture
def send(lab, engine):
    """Creates the VM. Returns it, and the identity, global settings and adapters that were sent."""

    def create(program):
        vm = engine.create("VirtualMachine", program, "web")
        (call,) = lab.requests().of("CustomizeVM_Task")
        assert (vm.preview().op, vm.refresh().op, vm.preview().op) == ("same",) * 3
        spec = call.xml.find("spec")
        adapters = [leaves(adapter) for adapter in spec.findall("nicSettingMap/adapter")]
        return vm, leaves(spec.find("identity")), leaves(spec.find("globalIPSettings")), adapters

    return create


def test_linux_in_full(send, customized):
    options = LINUX | {"timeZone": "Etc/GMT+1", "hwClockUtc": False, "scriptText": "a <b && c"}
    customize = {
        "linuxOptions": options,
        "networkInterfaces": [
            {"ipv4Address": "198.51.100.5", "ipv4Netmask": 25, "dnsServerLists": ["192.0.2.54"]},
            STATIC | {"ipv6Address": "2001:db8::10", "ipv6Netmask": 64, "dnsDomain": "lan.test"},
            {"ipv4Address": "192.0.2.11", "ipv4Netmask": 24},
            {"ipv4Netmask": 24},
        ],
        "ipv4Gateway": "192.0.2.1",
        "ipv6Gateway": "2001:db8::1",
        "dnsServerLists": ["192.0.2.53", "2001:db8::53"],
        "dnsSuffixLists": ["a.test", "b.test"],
    }
    vm, identity, shared, adapters = send(customized(customize=customize, adapters=5))
    assert identity == {
        "hostName/name": "web",
        "domain": "example.test",
        "timeZone": "Etc/GMT+1",
        "hwClockUTC": "false",
        "scriptText": "a <b && c",
    }
    assert shared == {
        "dnsServerList": "192.0.2.53|2001:db8::53|192.0.2.54",
        "dnsSuffixList": "a.test|b.test",
    }
    assert adapters == [
        {
            "ip/ipAddress": "198.51.100.5",
            "subnetMask": "255.255.255.128",
            "dnsServerList": "192.0.2.54",
        },
        {
            "ip/ipAddress": "192.0.2.10",
            "subnetMask": "255.255.255.0",
            "gateway": "192.0.2.1",
            "ipV6Spec/ip/ipAddress": "2001:db8::10",
            "ipV6Spec/ip/subnetMask": "64",
            "ipV6Spec/gateway": "2001:db8::1",
            "dnsDomain": "lan.test",
        },
        {"ip/ipAddress": "192.0.2.11", "subnetMask": "255.255.255.0", "gateway": "192.0.2.1"},
        {"ip": None},
        {"ip": None},
    ]
    assert vm.outputs["guestIpAddresses"][-1] == "2001:db8::10"


def test_linux_defaults_and_ipv6_alone(send, customized):
    customize = {
        "networkInterfaces": [{"ipv6Address": "2001:DB8:0::10", "ipv6Netmask": 64}],
        "ipv6Gateway": "fe80::1",
    }
    vm, identity, _, [adapter] = send(customized(customize=customize))
    assert identity == {"hostName/name": "web", "domain": "example.test", "hwClockUTC": "true"}
    assert adapter["ipV6Spec/gateway"] == "fe80::1"
    assert vm.outputs["defaultIpAddress"] == "2001:db8::10"


def test_windows_in_full(send, customized):
    options = {
        "domainOu": "OU=Web & Mail,DC=ad",
        "fullName": "Operations",
        "organizationName": "Example",
        "timeZone": 0,
        "autoLogon": True,
        "autoLogonCount": 3,
        "runOnceCommandLists": ['cmd /c "echo <a>"', "winrm quickconfig"],
    }
    customize = {
        "windowsOptions": WINDOWS | JOIN | SECRETS | options,
        "networkInterfaces": [STATIC, {"dnsServerLists": ["192.0.2.54"], "dnsDomain": "lan.test"}],
        "ipv4Gateway": "192.0.2.1",
        "dnsServerLists": ["192.0.2.53"],
    }
    _, identity, _, adapters = send(customized(source="windows", customize=customize, adapters=2))
    assert identity == {
        "guiUnattended/password/value": "admin-Secret1",
        "guiUnattended/password/plainText": "true",
        "guiUnattended/timeZone": "0",
        "guiUnattended/autoLogon": "true",
        "guiUnattended/autoLogonCount": "3",
        "userData/fullName": "Operations",
        "userData/orgName": "Example",
        "userData/computerName/name": "win",
        "userData/productId": "AAAAA-BBBBB",
        "guiRunOnce/commandList": 'cmd /c "echo <a>"|winrm quickconfig',
        "identification/joinDomain": "ad.test",
        "identification/domainAdmin": "joiner",
        "identification/domainAdminPassword/value": "join-<&>-2",
        "identification/domainAdminPassword/plainText": "true",
        "identification/domainOU": "OU=Web & Mail,DC=ad",
    }
    assert [adapter["dnsServerList"] for adapter in adapters] == ["192.0.2.53", "192.0.2.54"]
    assert adapters[1]["dnsDomain"] == "lan.test"


@pytest.mark.parametrize(("workgroup", "sent"), [(None, "WORKGROUP"), ("LAB", "LAB")])
def test_windows_defaults(send, customized, workgroup, sent):
    customize = {"windowsOptions": WINDOWS | {"workgroup": workgroup}}
    assert send(customized(source="windows", customize=customize))[1] == {
        "guiUnattended/timeZone": "85",
        "guiUnattended/autoLogon": "false",
        "guiUnattended/autoLogonCount": "1",
        "userData/fullName": "Administrator",
        "userData/orgName": "Managed by Terraform",
        "userData/computerName/name": "win",
        "userData/productId": None,
        "identification/joinWorkgroup": sent,
    }


def test_raw_sysprep_text(send, customized):
    text = '<?xml version="1.0"?>\n<unattend>&amp; ]]></unattend>'
    customize = {"windowsOptions": None, "windowsSysprepText": text}
    vm, identity, _, _ = send(customized(source="windows", customize=customize))
    assert identity == {"value": text}
    assert isinstance(vm.outputs["clone"]["customize"]["windowsSysprepText"], Secret)


def test_a_stored_specification(lab, engine, send, clone):
    spec = {"linuxOptions": LINUX, "networkInterfaces": [STATIC], "ipv4Gateway": "192.0.2.1"}
    engine.create("GuestOsCustomization", {"name": "stored", "type": "Linux", "spec": spec})
    block = {"customizationSpec": {"id": "stored"}}
    lab.mark()
    with engine.shared():
        for program, message in [
            (clone(block={"customizationSpec": {"id": "nope"}}), "no customization spec.* nope"),
            (
                clone(block=block, adapters=2),
                "customizationSpec.id .* 1 adapters, and the VM has 2",
            ),
            (clone(source="windows", block=block), "customizationSpec.id does not fit the guest"),
        ]:
            with pytest.raises(Failed, match=message):
                engine.create("VirtualMachine", program)
    assert lab.mutations() == []

    lab.guest(step="50ms")
    vm, identity, _, _ = send(clone(block=block))
    assert (identity["hostName/name"], vm.outputs["defaultIpAddress"]) == ("web", "192.0.2.10")
    lab.guest(story="fail")
    with pytest.raises(Failed, match="set clone.customizationSpec.timeout to 0"):
        engine.create("VirtualMachine", clone("other", block=block))


def test_what_vsphere_would_reject_fails_at_preview(lab, engine, clone, customized):
    def linux(**options):
        return customized(customize={"linuxOptions": LINUX | options})

    def windows(**options):
        return customized(source="windows", customize={"windowsOptions": WINDOWS | options})

    def network(*adapters, **settings):
        return customized(customize={"networkInterfaces": list(adapters)} | settings, adapters=2)

    both = {"customize": {"linuxOptions": LINUX}, "customizationSpec": {"id": "stored"}}
    ipv6 = {"ipv6Address": "2001:db8::10", "ipv6Netmask": 64}
    cases = [
        (windows(computerName=""), "computerName must"),
        (windows(computerName="win_1"), "computerName may hold only"),
        (windows(computerName="1234"), "computerName must not be only digits"),
        (windows(workgroup="LAB", **JOIN), "workgroup cannot be set together with joinDomain"),
        (windows(joinDomain="ad.test"), "domainAdminUser is required with"),
        (windows(**JOIN | {"domainAdminPassword": None}), "Password is required with"),
        (windows(domainOu="OU=Web"), "domainOu needs joinDomain"),
        (windows(autoLogon=True), "adminPassword is required with autoLogon"),
        (windows(fullName=""), "fullName must not be empty"),
        (windows(organizationName=""), "organizationName must not be empty"),
        (windows(timeZone=-1), "timeZone must be at least 0"),
        (linux(hostName="web.example.test"), "hostName may hold only"),
        (linux(hostName="a" * 64), "hostName must have 1 to 63"),
        (linux(domain=None), "domain is required"),
        (linux(timeZone="Central European"), "timeZone must be a zone's name"),
        (network(STATIC | {"ipv4Address": "192.0.2.300"}), "ipv4Address must be an IPv4"),
        (network(STATIC | {"ipv4Address": "192.0.2.10/24"}), "without a prefix length"),
        (network(STATIC | {"ipv4Netmask": 33}), "ipv4Netmask must be at most 32"),
        (network(ipv6 | {"ipv6Address": "192.0.2.10"}), "ipv6Address must be an IPv6"),
        (network({"ipv6Address": "2001:db8::10"}), "ipv6Netmask is required"),
        (network(STATIC, ipv4Gateway="router"), "ipv4Gateway must be an IPv4"),
        (network({}, {}, {}), "has 3 entries for 2 adapters"),
        (customized(customize={"linuxOptions": None}), "windowsSysprepText is required"),
        (customized(customize={"windowsOptions": WINDOWS}), "together with windowsOptions"),
        (customized(customize={"windowsSysprepText": "<a/>"}), "together with windowsSysprepText"),
        (clone(block=both), "together with customizationSpec"),
        (clone(source="windows", block={"customize": both["customize"]}), "use windowsOptions"),
        (clone(block={"customize": {"windowsOptions": WINDOWS}}), "use linuxOptions"),
        (clone(ignoredGuestIps=["docker0"]), "must be an IP address or a range"),
    ]
    vm, missed = engine.resource("VirtualMachine"), []
    with engine.shared():
        for program, message in cases:
            try:
                missed.append((message, vm.preview(program)))
            except Failed as error:
                missed += [] if message in str(error) else [(message, str(error))]
    assert missed == []
    assert lab.mutations() == []


@pytest.mark.lab("-vsphere", "7")
def test_an_organizational_unit_needs_vsphere_8(engine, customized):
    customize = {"windowsOptions": WINDOWS | JOIN | {"domainOu": "OU=Web"}}
    with pytest.raises(Failed, match="domainOu needs vSphere 8.0.2"):
        engine.resource("VirtualMachine").preview(customized(source="windows", customize=customize))


def test_unknown_values_are_not_refused(engine, customized):
    cases = [
        {"networkInterfaces": [STATIC | {"ipv4Address": UNKNOWN}]},
        {"networkInterfaces": [STATIC | {"ipv4Netmask": UNKNOWN}]},
        {"networkInterfaces": [dict.fromkeys(STATIC, UNKNOWN)] * 2},
        {"networkInterfaces": [STATIC | {"ipv4Address": "198.51.100.5"}, UNKNOWN]},
        {"networkInterfaces": UNKNOWN},
        {"ipv4Gateway": UNKNOWN},
        {"windowsOptions": UNKNOWN},
        {"windowsOptions": dict.fromkeys(WINDOWS | JOIN | SECRETS, UNKNOWN) | {"autoLogon": True}},
        {"windowsOptions": None, "windowsSysprepText": UNKNOWN},
    ]
    vm = engine.resource("VirtualMachine")
    with engine.shared():
        for customize in cases:
            plan = vm.preview(customized("web", "windows", "192.0.2.10", customize, adapters=2))
            assert (plan.op, plan.warnings) == ("create", []), customize


@pytest.mark.parametrize(
    ("customize", "idle"),
    [
        ({"ipv4Gateway": "192.0.2.1", "networkInterfaces": [{}]}, "ipv4Gateway"),
        ({"ipv4Gateway": "192.0.2.1"}, "ipv4Gateway"),
        ({"ipv6Gateway": "2001:db8::1", "networkInterfaces": []}, "ipv6Gateway"),
        ({"networkInterfaces": [{"ipv4Netmask": 24}]}, "ipv4Netmask"),
        ({"networkInterfaces": [{"dnsDomain": "example.test"}]}, "dnsDomain"),
    ],
)
def test_a_setting_that_has_no_effect_warns(engine, customized, customize, idle):
    (warning,) = engine.resource("VirtualMachine").preview(customized(customize=customize)).warnings
    assert f"{idle} has no effect" in warning


@pytest.mark.parametrize("adapter", [STATIC, {}])
def test_a_stored_static_address_makes_a_replacement_delete_first(engine, clone, adapter):
    spec = {"linuxOptions": LINUX, "networkInterfaces": [adapter]}
    engine.create("GuestOsCustomization", {"name": "stored", "type": "Linux", "spec": spec})
    program = clone(None, block={"customizationSpec": {"id": "stored"}}, powerState="off")
    plan = engine.create("VirtualMachine", program).preview(program | {"replaceTrigger": "1"})
    assert (plan.op, plan.delete_before_replace) == ("replace", bool(adapter))


def test_what_an_edit_of_the_customization_does(lab, engine, customized):
    vm = engine.create("VirtualMachine", customized(address="192.0.2.10"), "web")
    lab.mark()
    renamed = {"linuxOptions": LINUX | {"hostName": "other"}}
    plan = vm.preview(
        customized("other", address="192.0.2.10", customize=renamed, allowReplace=True)
    )
    assert (plan.op, plan.delete_before_replace) == ("replace", True)
    assert vm.up(customized(address="192.0.2.10", customize={"timeout": 20})).op == "update"
    with pytest.raises(Failed, match="ipv4Address would replace web"):
        vm.up(customized(address="192.0.2.11"))
    assert (lab.mutations(), vm.outputs["defaultIpAddress"]) == ([], "192.0.2.10")


def test_no_secret_is_shown_or_stored_in_plain(lab, engine, customized):
    secrets = [*SECRETS.values(), JOIN["domainAdminPassword"]]
    program = customized(source="windows", customize={"windowsOptions": WINDOWS | JOIN | SECRETS})
    vm, said = engine.resource("VirtualMachine", "web"), []

    def record(*more):
        said.extend([*more, *vm.state.init_errors])
        said.append(hidden([vm.inputs, vm.outputs]))

    lab.fault("fault", method="CustomizeVM_Task", fault="InvalidArgument")
    lab.guest(story="fail")
    for _ in ("refused", "failed in the guest"):
        with pytest.raises(Failed) as error:
            vm.up(program)
        record(str(error.value))
        record(*vm.refresh().warnings)
    program["clone"]["customize"]["windowsOptions"]["adminPassword"] += "-changed"
    assert vm.preview(program).op == "update"
    text = json.dumps([said, [log.message for log in engine.logs], engine.stderr], default=str)
    assert "joiner" in text
    assert [secret for secret in secrets if secret in text] == []


def hidden(value):
    """The value without what is marked secret."""
    if isinstance(value, dict):
        return {key: hidden(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [hidden(inner) for inner in value]
    return None if isinstance(value, Secret) else value
