name: database-cluster-yaml
description: Two database nodes on different hosts that share a quorum disk and a data disk
runtime: yaml
packages:
  vsphere: vsphere@6.1.1

# The defaults are the lab's names. For your own: pulumi config set datacenter NAME
# Both hosts must reach the datastore. For a Windows failover cluster, turn on its "Clustered VMDK" setting.
# A shared disk grows only while both nodes are off. That takes three updates: set power to off, raise dataSize,
# and set power to on.
config:
  datacenter: {type: string, default: DC0}
  cluster: {type: string, default: DC0_C0}
  datastore: {type: string, default: LocalDS_0}
  network: {type: string, default: VM Network}
  template: {type: string, default: linux-template}
  dataSize: {type: integer, default: 100}
  power: {type: string, default: "on"}

variables:
  datacenterId:
    fn::invoke:
      function: vsphere:getDatacenter
      arguments: {name: "${datacenter}"}
      return: id
  clusterId:
    fn::invoke:
      function: vsphere:getComputeCluster
      arguments: {name: "${cluster}", datacenterId: "${datacenterId}"}
      return: id
  poolId:
    fn::invoke:
      function: vsphere:getComputeCluster
      arguments: {name: "${cluster}", datacenterId: "${datacenterId}"}
      return: resourcePoolId
  datastoreId:
    fn::invoke:
      function: vsphere:getDatastore
      arguments: {name: "${datastore}", datacenterId: "${datacenterId}"}
      return: id
  networkId:
    fn::invoke:
      function: vsphere:getNetwork
      arguments: {name: "${network}", datacenterId: "${datacenterId}"}
      return: id
  templateId:
    fn::invoke:
      function: vsphere:getVirtualMachine
      arguments: {name: "${template}", datacenterId: "${datacenterId}"}
      return: id
  adapters:
    - networkId: ${networkId}
  # A change that needs a restart leaves one node running.
  oneAtATime: {group: database}
  # Only the second controller is shared. The template's disks stay on the first, which is left as it is.
  sharedBus:
    - {bus: 1, type: pvscsi, sharing: physicalSharing}
  # Units 15 and 16 are the first two of that controller.
  sharedDisks:
    - label: quorum
      unitNumber: 15
      attach: true
      datastoreId: ${datastoreId}
      path: ${quorum.vmdkPath}
      diskMode: independent_persistent
    - label: data
      unitNumber: 16
      attach: true
      datastoreId: ${datastoreId}
      path: ${data.vmdkPath}
      diskMode: independent_persistent

resources:
  # These belong to neither node, so they outlive the replacement of either.
  quorum:
    type: vsphere:VirtualDisk
    properties:
      datacenter: ${datacenter}
      datastore: ${datastore}
      vmdkPath: database/quorum.vmdk
      createDirectories: true
      type: eagerZeroedThick
      size: 1
  data:
    type: vsphere:VirtualDisk
    properties:
      datacenter: ${datacenter}
      datastore: ${datastore}
      vmdkPath: database/data.vmdk
      createDirectories: true
      type: eagerZeroedThick
      size: ${dataSize}

  db-1:
    type: vsphere:VirtualMachine
    properties:
      name: db-1
      resourcePoolId: ${poolId}
      datastoreId: ${datastoreId}
      clone: {templateUuid: "${templateId}"}
      networkInterfaces: ${adapters}
      enableDiskUuid: true
      powerState: ${power}
      rollout: ${oneAtATime}
      scsiControllers: ${sharedBus}
      disks: ${sharedDisks}
  db-2:
    type: vsphere:VirtualMachine
    properties:
      name: db-2
      resourcePoolId: ${poolId}
      datastoreId: ${datastoreId}
      clone: {templateUuid: "${templateId}"}
      networkInterfaces: ${adapters}
      enableDiskUuid: true
      powerState: ${power}
      rollout: ${oneAtATime}
      scsiControllers: ${sharedBus}
      disks: ${sharedDisks}

  apart:
    type: vsphere:ComputeClusterVmAntiAffinityRule
    properties:
      name: database-nodes-apart
      computeClusterId: ${clusterId}
      virtualMachineIds: ["${db-1.id}", "${db-2.id}"]

outputs:
  addresses: ["${db-1.defaultIpAddress}", "${db-2.defaultIpAddress}"]
