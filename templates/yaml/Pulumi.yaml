name: ${PROJECT}
description: ${DESCRIPTION}
runtime: yaml
packages:
  vsphere: vsphere@6.1.1

template:
  displayName: A vSphere virtual machine in YAML
  description: Clones a vSphere template
  quickstart: Export VSPHERE_SERVER, VSPHERE_USER and VSPHERE_PASSWORD first, if you have not.
  config:
    datacenter:
      description: The datacenter
      default: DC0
    cluster:
      description: The cluster to run the VM in
      default: DC0_C0
    datastore:
      description: The datastore for its disks
      default: LocalDS_0
    network:
      description: The network to connect it to
      default: VM Network
    template:
      description: The template to clone, with VMware Tools
      default: linux-template

config:
  datacenter: {type: string}
  cluster: {type: string}
  datastore: {type: string}
  network: {type: string}
  template: {type: string}

variables:
  datacenterId:
    fn::invoke:
      function: vsphere:getDatacenter
      arguments: {name: "${datacenter}"}
      return: id
  resourcePoolId:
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
  templateUuid:
    fn::invoke:
      function: vsphere:getVirtualMachine
      arguments: {name: "${template}", datacenterId: "${datacenterId}"}
      return: id

resources:
  # The clone keeps whatever is not set here, such as the template's memory and disks.
  vm:
    type: vsphere:VirtualMachine
    properties:
      resourcePoolId: ${resourcePoolId}
      datastoreId: ${datastoreId}
      clone:
        templateUuid: ${templateUuid}
      networkInterfaces:
        - networkId: ${networkId}

outputs:
  name: ${vm.name}
  address: ${vm.defaultIpAddress}
