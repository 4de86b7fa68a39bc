"""What lay in a datacenter that someone deleted is dropped by refresh, and deleting it succeeds."""

import copy


def test_everything_goes_with_its_datacenter(lab, engine):
    made = {}

    def make(token, **inputs):
        made[token] = engine.create(token, inputs, token.lower())
        return made[token]

    with engine.shared():
        datacenter = lab.content.rootFolder.CreateDatacenter("doomed")
        inside = {"datacenterId": datacenter._moId}
        make("Folder", path="apps", type="vm", **inside)
        make("DatastoreCluster", **inside)
        subnet = {"subnet": "192.0.2.0", "netmask": "255.255.255.0", "range": "192.0.2.10#20"}
        make("NetworkProtocolProfile", ipv4=subnet, **inside)

        cluster = make("ComputeCluster", drsEnabled=True, **inside)
        login = {"hostname": "esx.invalid", "username": "root", "password": "secret"}
        host = make("Host", cluster=cluster.id, **login)
        make("ComputeClusterHostGroup", computeClusterId=cluster.id, hostSystemIds=[host.id])
        make("DpmHostOverride", computeClusterId=cluster.id, hostSystemId=host.id)
        pool = make("ResourcePool", parentResourcePoolId=cluster.outputs["resourcePoolId"])
        make("VappContainer", parentResourcePoolId=pool.id)

        on_host = {"hostSystemId": host.id}
        make("HostVirtualSwitch", name="a", networkAdapters=[], activeNics=[], **on_host)
        make("HostPortGroup", name="b", virtualSwitchName="a", **on_host)
        make("Vnic", host=host.id, portgroup="b", ipv4={"dhcp": True})
        export = {"remoteHosts": ["nas.invalid"], "remotePath": "/isos"}
        make("NasDatastore", name="isos", hostSystemIds=[host.id], **export)
        make(
            "File", datacenter="doomed", datastore="isos", sourceFile=__file__, destinationFile="a"
        )

        switch = make("DistributedVirtualSwitch", **inside)
        make("DistributedPortGroup", distributedVirtualSwitchUuid=switch.id)
        vlan = {"primaryVlanId": 10, "secondaryVlanId": 10, "pvlanType": "promiscuous"}
        make("DistributedVirtualSwitchPvlanMapping", distributedVirtualSwitchId=switch.id, **vlan)

        lab.wait(datacenter.Destroy_Task())
        for token, resource in made.items():
            state = copy.deepcopy(resource.state)
            assert resource.refresh().op == "delete", token
            resource.state = state
            resource.destroy()
