name: cluster-yaml
description: A tagged cluster with DRS and HA, and rules for where machines run and which start first
runtime: yaml
packages:
  vsphere: vsphere@6.1.1

# The defaults are the lab's names. For your own: pulumi config set datacenter NAME
# Both hosts leave the cluster that they are in, and are standalone after `pulumi destroy`.
config:
  datacenter: {type: string, default: DC0}
  firstHost: {type: string, default: DC0_C0_H1}
  secondHost: {type: string, default: DC0_C0_H2}

variables:
  datacenterId:
    fn::invoke:
      function: vsphere:getDatacenter
      arguments: {name: "${datacenter}"}
      return: id
  firstHostId:
    fn::invoke:
      function: vsphere:getHost
      arguments: {name: "${firstHost}", datacenterId: "${datacenterId}"}
      return: id
  secondHostId:
    fn::invoke:
      function: vsphere:getHost
      arguments: {name: "${secondHost}", datacenterId: "${datacenterId}"}
      return: id

resources:
  environment:
    type: vsphere:TagCategory
    properties:
      name: environment
      cardinality: SINGLE
      associableTypes: [ClusterComputeResource]
  staging:
    type: vsphere:Tag
    properties:
      name: staging
      categoryId: ${environment.id}

  cluster:
    type: vsphere:ComputeCluster
    properties:
      name: staging
      datacenterId: ${datacenterId}
      hostSystemIds: ["${firstHostId}", "${secondHostId}"]
      # Without this, a cluster that has hosts is never deleted.
      forceEvacuateOnDestroy: true
      drsEnabled: true
      drsAutomationLevel: fullyAutomated
      haEnabled: true
      tags: ["${staging.id}"]

  # Add machines with `virtualMachineIds`, or in vCenter: members that others add are left alone.
  databases:
    type: vsphere:ComputeClusterVmGroup
    properties:
      name: databases
      computeClusterId: ${cluster.id}
  webServers:
    type: vsphere:ComputeClusterVmGroup
    properties:
      name: web-servers
      computeClusterId: ${cluster.id}
  licensedHosts:
    type: vsphere:ComputeClusterHostGroup
    properties:
      name: licensed-hosts
      computeClusterId: ${cluster.id}
      hostSystemIds: ["${firstHostId}"]

  databasesOnLicensedHosts:
    type: vsphere:ComputeClusterVmHostRule
    properties:
      name: databases-on-licensed-hosts
      computeClusterId: ${cluster.id}
      vmGroupName: ${databases.name}
      affinityHostGroupName: ${licensedHosts.name}
      mandatory: true
  databasesFirst:
    type: vsphere:ComputeClusterVmDependencyRule
    properties:
      name: databases-first
      computeClusterId: ${cluster.id}
      vmGroupName: ${webServers.name}
      dependencyVmGroupName: ${databases.name}

outputs:
  resourcePoolId: ${cluster.resourcePoolId}
