import pytest
from pyVmomi import vim

from harness import Failed, Secret, plain

TOKEN = "GuestOsCustomization"
LINUX = {"hostName": "web", "domain": "example.test"}
STATIC = {
    "linuxOptions": LINUX | {"timeZone": "Europe/Berlin", "hwClockUtc": False, "scriptText": "id"},
    "networkInterfaces": [
        {},
        {
            "ipv4Address": "192.0.2.10",
            "ipv4Netmask": 23,
            "ipv6Address": "2001:db8::10",
            "ipv6Netmask": 64,
            "dnsServerLists": ["192.0.2.54"],
            "dnsDomain": "lan.test",
        },
    ],
    "ipv4Gateway": "192.0.3.1",
    "ipv6Gateway": "fe80::1",
    "dnsServerLists": ["192.0.2.53"],
    "dnsSuffixLists": ["example.test"],
}
DHCP = {"linuxOptions": LINUX, "networkInterfaces": [{}]}
JOINED = {
    "computerName": "win",
    "adminPassword": "first-Secret1",
    "joinDomain": "ad.test",
    "domainAdminUser": "joiner",
    "domainAdminPassword": "second-Secret2",
    "domainOu": "OU=Web",
    "productKey": "AAAAA-BBBBB",
    "autoLogon": True,
    "runOnceCommandLists": ["echo <ready>"],
}


def linux(spec):
    return {"name": "pulumi-test", "type": "Linux", "spec": spec}


def windows(**spec):
    return {"name": "pulumi-test", "type": "Windows", "spec": spec}


def stored(lab):
    return lab.content.customizationSpecManager.GetCustomizationSpec("pulumi-test")


@pytest.mark.vcenter
def test_linux_lifecycle(lifecycle):
    lifecycle(TOKEN, linux(DHCP), update={"spec": STATIC, "description": "Static"})


def test_windows_lifecycle(lifecycle):
    lifecycle(
        TOKEN,
        windows(windowsOptions={"computerName": "win", "workgroup": "LAB"}),
        update=windows(windowsOptions=JOINED),
    )


def test_what_is_sent_and_what_removal_resets(lab, engine):
    made = engine.create(TOKEN, linux(STATIC))
    dhcp, static = (mapping.adapter for mapping in stored(lab).spec.nicSettingMap)
    assert isinstance(dhcp.ip, vim.CustomizationDhcpIpGenerator) and not dhcp.gateway
    assert (static.ip.ipAddress, static.subnetMask) == ("192.0.2.10", "255.255.254.0")
    assert (static.gateway, static.ipV6Spec.gateway) == (["192.0.3.1"], ["fe80::1"])

    made.up(linux(DHCP | {"networkInterfaces": [{}, {}]}))
    spec = stored(lab).spec
    second = spec.nicSettingMap[1].adapter
    assert isinstance(second.ip, vim.CustomizationDhcpIpGenerator)
    assert not (second.gateway or second.ipV6Spec or spec.globalIPSettings.dnsServerList)
    assert (spec.identity.timeZone, spec.identity.hwClockUTC) == (None, True)
    made.up(linux(DHCP))
    assert len(stored(lab).spec.nicSettingMap) == 1


def test_passwords_are_secret_and_follow_the_program(lab, engine):
    made = engine.create(TOKEN, windows(windowsOptions=JOINED))
    assert isinstance(made.outputs["spec"]["windowsOptions"]["adminPassword"], Secret)
    made.up(windows(windowsOptions=JOINED | {"adminPassword": "third-Secret3"}))
    assert stored(lab).spec.identity.guiUnattended.password.value == "third-Secret3"
    made.up(windows(windowsOptions=JOINED | {"adminPassword": None}))
    assert stored(lab).spec.identity.guiUnattended.password is None
    made.up(windows(windowsSysprepText="<unattend/>"))
    assert stored(lab).spec.identity.value == "<unattend/>"
    made.up(windows(windowsOptions=JOINED))
    assert stored(lab).spec.identity.identification.joinDomain == "ad.test"


@pytest.mark.parametrize("fault", ["ConcurrentAccess", "NoPermission"])
def test_a_first_password_is_sent_again_after_a_refusal(lab, engine, fault):
    options = {"computerName": "win", "workgroup": "LAB"}
    made = engine.create(TOKEN, windows(windowsOptions=options))
    program = windows(windowsOptions=options | {"adminPassword": "first-Secret1"})
    lab.fault("fault", method="OverwriteCustomizationSpec", fault=fault)
    if fault == "NoPermission":
        with pytest.raises(Failed, match="privilege"):
            made.up(program)
    made.up(program)
    assert lab.faults_fired() == 1
    assert stored(lab).spec.identity.guiUnattended.password.value == "first-Secret1"


def test_what_the_program_cannot_say_survives_an_update(lab, engine):
    engine.create(TOKEN, windows(windowsOptions=JOINED, networkInterfaces=[{}]))
    item = stored(lab)
    item.spec.options = vim.CustomizationWinOptions(changeSID=True, deleteAccounts=False)
    item.spec.identity.userData.computerName = vim.CustomizationVirtualMachineName()
    item.spec.identity.guiUnattended.password = vim.CustomizationPassword(
        value="xyz", plainText=False
    )
    item.spec.nicSettingMap[0].adapter.ip = vim.CustomizationUnknownIpGenerator()
    lab.content.customizationSpecManager.OverwriteCustomizationSpec(item)

    imported = engine.import_(TOKEN, "pulumi-test")
    imported.up(imported.program | {"description": "Edited"})
    spec = stored(lab).spec
    assert spec.options.changeSID and spec.identity.guiUnattended.password.value == "xyz"
    assert isinstance(spec.identity.userData.computerName, vim.CustomizationVirtualMachineName)
    assert isinstance(spec.nicSettingMap[0].adapter.ip, vim.CustomizationUnknownIpGenerator)


def test_a_gateway_that_no_adapter_reaches_warns_and_causes_no_diff(engine):
    made = engine.resource(TOKEN, "spec")
    assert "has no effect" in made.up(linux(DHCP | {"ipv4Gateway": "192.0.2.1"})).warnings[0]
    assert (made.refresh().op, made.preview().op) == ("same", "same")


def test_lookup(engine):
    made = engine.create(TOKEN, linux(STATIC))
    found = plain(engine.invoke("getGuestOsCustomization", {"name": "pulumi-test"}))
    [spec] = found["specs"]
    assert (found["type"], found["changeVersion"]) == ("Linux", made.outputs["changeVersion"])
    assert (spec["linuxOptions"], spec["windowsOptions"]) == ([STATIC["linuxOptions"]], [])
    assert spec["networkInterfaces"][1] == STATIC["networkInterfaces"][1]
    with pytest.raises(Failed, match="no customization named"):
        engine.invoke("getGuestOsCustomization", {"name": "nope"})


def test_bad_input_and_taken_names(lab, engine):
    lab.fault("lost-reply", method="CreateCustomizationSpec")
    with engine.shared():
        engine.create(TOKEN, linux(DHCP), "first")
        for program, message in [
            (linux(DHCP), "pulumi import"),
            (linux({}), "spec needs linuxOptions"),
            (linux(DHCP | {"ipv4Gateway": "gateway"}), "ipv4Gateway must be an IPv4 address"),
            (windows(windowsOptions=JOINED | {"workgroup": "LAB"}), "workgroup"),
        ]:
            with pytest.raises(Failed, match=message):
                engine.create(TOKEN, program, "second")
