name: distributed-switch-yaml
description: A distributed switch with port groups, and a vMotion adapter on one of them
runtime: yaml
packages:
  vsphere: vsphere@6.1.1

config:
  datacenterName: {type: string, default: DC0}
  hostName: {type: string, default: DC0_C0_H0}

variables:
  datacenter:
    fn::invoke:
      function: vsphere:getDatacenter
      arguments:
        name: ${datacenterName}
  host:
    fn::invoke:
      function: vsphere:getHost
      arguments:
        name: ${hostName}
        datacenterId: ${datacenter.id}

resources:
  core:
    type: vsphere:DistributedVirtualSwitch
    properties:
      name: core
      datacenterId: ${datacenter.id}
      maxMtu: 9000
      uplinks: [left, right]
      hosts:
        - hostSystemId: ${host.id}
          devices: [vmnic2, vmnic3]

  # A port group follows the switch in whatever it does not say.
  servers:
    type: vsphere:DistributedPortGroup
    properties:
      name: servers
      distributedVirtualSwitchUuid: ${core.id}
      vlanId: 120

  trunk:
    type: vsphere:DistributedPortGroup
    properties:
      name: trunk
      distributedVirtualSwitchUuid: ${core.id}
      vlanRanges:
        - {minVlan: 200, maxVlan: 299}

  vmotion:
    type: vsphere:DistributedPortGroup
    properties:
      name: vmotion
      distributedVirtualSwitchUuid: ${core.id}
      vlanId: 30
      activeUplinks: [right]
      standbyUplinks: [left]

  vmotionAdapter:
    type: vsphere:Vnic
    properties:
      host: ${host.id}
      distributedSwitchPort: ${core.id}
      distributedPortGroup: ${vmotion.key}
      mtu: 9000
      services: [vmotion]
      ipv4: {ip: 192.0.2.11, netmask: 255.255.255.0}

outputs:
  # For a VirtualMachine's networkInterfaces.
  serversNetworkId: ${servers.id}
