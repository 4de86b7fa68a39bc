"""What `clientDebug` may write."""

import base64
import gzip
import json
from urllib.parse import quote
from xml.sax.saxutils import escape


def clone(lab, **more):
    source = {"templateUuid": lab.template_uuid}
    return {"name": "web", "resourcePoolId": lab.pool_id, "clone": source} | more


def spellings(secret):
    """Base64 has three forms, by where in a longer text the secret starts."""
    yield from (secret, escape(secret), quote(secret), json.dumps(secret)[1:-1])
    for data in (secret.encode(), secret.encode("utf-16-le")):
        yield data.hex()
        for skip in range(3):
            yield base64.b64encode(data[skip:]).decode()[:-4]
    yield base64.b64encode(gzip.compress(secret.encode()))[16:-16].decode()


def test_the_debug_log_has_no_secret_in_any_spelling(lab, new_engine, tmp_path):
    engine = new_engine(lab, clientDebug=True, clientDebugPath=str(tmp_path))
    names = ("admin", "domain", "product", "once", "user-data", "extra", "vapp")
    secret = {name: f'hush-{name}-<&">-7f3a9c' for name in names}
    windows = {
        "computerName": "win",
        "adminPassword": secret["admin"],
        "joinDomain": "example.com",
        "domainAdminUser": "joiner",
        "domainAdminPassword": secret["domain"],
        "productKey": secret["product"],
        "runOnceCommandLists": [secret["once"]],
    }
    uuids = [
        lab.find(f"DC0/vm/{path}").config.uuid
        for path in ("Templates/Windows Server/windows-template", "vapp-template")
    ]
    customize = {"windowsOptions": windows, "networkInterfaces": [{}]}
    programs = [
        clone(lab, name="win")
        | {
            "clone": {"templateUuid": uuids[0], "customize": customize},
            "extraConfig": {"guestinfo.join": secret["extra"]},
        },
        clone(lab, cloudInit={"userData": secret["user-data"]}),
        clone(lab, name="appliance", cdroms=[{"clientDevice": True}])
        | {
            "clone": {"templateUuid": uuids[1]},
            "vapp": {"properties": {"password": secret["vapp"]}},
        },
    ]
    with engine.shared():
        for program in programs:
            engine.create("VirtualMachine", program, program["name"]).refresh()
        engine.create("TagCategory", {"name": "a", "cardinality": "SINGLE", "associableTypes": []})
        keys = [session["key"] for session in lab.sessions()]

    log = "".join(file.read_text() for file in tmp_path.rglob("*.log"))
    assert len(keys) == 2 and "CustomizeVM_Task" in log and "joiner" in log
    assert "hush-" not in log
    for hidden in (*secret.values(), *keys, lab.password, f"{lab.user}:{lab.password}"):
        assert [spelling for spelling in spellings(hidden) if spelling in log] == []
