"""Programs and outside changes that several scenarios use."""

from pathlib import Path

from pyVmomi import vim

from migration.released.scene import SECRET

CLUSTER = "domain-c28"
GOLD, SILVER, LIBRARY = (f"aa6d5a82-1c88-45da-85d3-3d74b91a5ba{n}" for n in range(3))
ALICE, BOB, CAROL = (f"VSPHERE.LOCAL\\{name}" for name in ("alice", "bob", "carol"))
HOST = {"hostname": "esx9.example.com", "username": "root", "password": f"host-{SECRET}"}
NAS = {"name": "isos", "remoteHosts": ["nas.invalid"], "remotePath": "/isos"}
DISK = {"datastore": "LocalDS_0", "vmdkPath": "data.vmdk", "size": 1, "type": "thin"}
SUPERVISOR = {
    "cluster": CLUSTER,
    "storagePolicy": GOLD,
    "contentLibrary": LIBRARY,
    "dvsUuid": "50 11 22 33 44 55 66 77-88 99 aa bb cc dd ee ff",
    "edgeCluster": "edge-1",
    "sizingHint": "SMALL",
    "mainDns": ["192.0.2.53"],
    "workerDns": ["192.0.2.54"],
    "mainNtps": ["192.0.2.123"],
    "workerNtps": ["192.0.2.124"],
    "searchDomains": "example.test",
    "managementNetwork": {
        "network": "dvportgroup-12",
        "startingAddress": "192.0.2.100",
        "subnetMask": "255.255.255.0",
        "gateway": "192.0.2.1",
        "addressCount": 5,
    },
    "ingressCidrs": [{"address": "198.51.100.0", "prefix": 25}],
    "egressCidrs": [{"address": "198.51.100.128", "prefix": 25}],
    "podCidrs": [{"address": "10.244.0.0", "prefix": 20}],
    "serviceCidr": {"address": "10.96.0.0", "prefix": 23},
}


def supervisor_v2(cluster, size="TINY"):
    return {
        "name": "main",
        "cluster": cluster,
        "controlPlane": {"size": size, "network": {"backing": {"network": "dvportgroup-12"}}},
        "workloads": {
            "network": {"vsphere": {"dvpg": "dvportgroup-12"}},
            "edge": {},
            "kubeApiServerOptions": {},
        },
    }


def new_cluster(lab, name):
    return lab.find("DC0/host").CreateClusterEx(name, vim.cluster.ConfigSpecEx())._moId


def stock_vms(lab, prefix):
    return [lab.describe(f"{prefix}_VM{n}")["uuid"] for n in range(3)]


def upload(scene, name):
    source = {"sourceFile": scene.file(name, b"seed"), "destinationFile": name}
    return {"datacenter": "DC0", "datastore": "LocalDS_0"} | source


def on_datastore(lab, name):
    return Path(lab.find("DC0/datastore/LocalDS_0").summary.url, name)


def grants(*names):
    entry = {"roleId": "-2", "isGroup": False, "propagate": True}
    return {"permissions": [entry | {"userOrGroup": name} for name in names]}


def on_folder(folder, *names):
    return {"entityId": folder._moId, "entityType": "Folder"} | grants(*names)


def grant_outside(lab, entity, name):
    permission = vim.AuthorizationManager.Permission(
        principal=name, roleId=-2, group=False, propagate=True
    )
    lab.content.authorizationManager.SetEntityPermissions(entity, [permission])


def holders(lab, entity):
    listed = lab.content.authorizationManager.RetrieveEntityPermissions(entity, False)
    return {permission.principal for permission in listed}
