import pytest

from harness import Failed, Secret

KEY = "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"


def licences(lab):
    listed = lab.content.licenseManager.licenses
    return {info.licenseKey: {label.key: label.value for label in info.labels} for info in listed}


def test_licence(lab, lifecycle):
    def verify(licence):
        assert licences(lab)[KEY] == licence.program["labels"]
        assert (licence.id, licence.outputs["total"], licence.outputs["used"]) == (KEY, 16, 0)

    lifecycle(
        "License",
        {"licenseKey": KEY, "labels": {"owner": "platform", "bought": "2026"}},
        update={"labels": {"owner": "R&D", "site": "north"}},
        drift=lambda _: lab.content.licenseManager.UpdateLicenseLabel(KEY, "owner", "nobody"),
        verify=verify,
    )


@pytest.mark.lab("-esxi")
def test_licence_of_a_standalone_host(lab, engine, lifecycle):
    with pytest.raises(Failed, match="labels needs vCenter"):
        engine.create("License", {"licenseKey": KEY, "labels": {"a": "b"}})
    assert lab.mutations() == []

    def verify(_):
        assert list(licences(lab)) == [KEY]

    lifecycle("License", {"licenseKey": KEY}, verify=verify)


def test_labels_of_others_survive(lab, engine):
    licence = engine.create("License", {"licenseKey": KEY, "labels": {"ours": "1"}})
    lab.content.licenseManager.UpdateLicenseLabel(KEY, "theirs", "2")
    licence.refresh()
    licence.up({"licenseKey": KEY})
    assert licences(lab)[KEY] == {"theirs": "2"}
    found = engine.invoke("getLicense", {"licenseKey": KEY})
    assert (found["id"], found["labels"], found["total"]) == (KEY, {"theirs": "2"}, 16)


def test_licence_refusals(lab, engine):
    with pytest.raises(Failed, match=r"licenseKey was refused \(License is not valid"):
        engine.create("License", {"licenseKey": "12345"})
    with pytest.raises(Failed, match="no such key"):
        engine.invoke("getLicense", {"licenseKey": KEY})

    licence = engine.create("License", {"licenseKey": KEY})
    with pytest.raises(Failed, match="already exists") as error:
        engine.create("License", {"licenseKey": Secret(KEY)}, "second")
    assert KEY not in str(error.value)

    lab.content.licenseManager.licenseAssignmentManager.UpdateAssignedLicense("host-21", KEY)
    with pytest.raises(Failed, match="in use"):
        licence.destroy()
    assert KEY in licences(lab)
