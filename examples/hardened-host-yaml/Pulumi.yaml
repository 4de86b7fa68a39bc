name: hardened-host-yaml
description: A hardened ESXi host with an iSCSI datastore
runtime: yaml
packages:
  vsphere: vsphere@6.1.1

# The defaults are the lab's. For your own: pulumi config set host NAME
# The secret has no default: pulumi config set --secret chapSecret
# This program FORMATS the first disk that the storage server grants to the host, unless that disk has partitions.
config:
  datacenter: {type: string, default: DC0}
  host: {type: string, default: DC0_C0_H0}
  adminNetwork: {type: string, default: 192.0.2.0/24}
  dnsServer: {type: string, default: 192.0.2.53}
  logServer: {type: string, default: "tcp://logs.example.com:514"}
  storageUplink: {type: string, default: vmnic2}
  storageAddress: {type: string, default: 198.51.100.11}
  storageServer: {type: string, default: 198.51.100.50}
  chapSecret: {type: string, secret: true}

variables:
  datacenterId:
    fn::invoke:
      function: vsphere:getDatacenter
      arguments: {name: "${datacenter}"}
      return: id
  hostId:
    fn::invoke:
      function: vsphere:getHost
      arguments: {name: "${host}", datacenterId: "${datacenterId}"}
      return: id

resources:
  hardening:
    type: vsphere:HostSettings
    properties:
      hostSystemId: ${hostId}
      ntpServers: [0.pool.ntp.org, 1.pool.ntp.org]
      dns:
        servers: ["${dnsServer}"]
      syslogHosts: ["${logServer}"]
      services:
        ntpd: {running: true, policy: "on"}
        TSM: {running: false, policy: "off"}
        TSM-SSH: {running: false, policy: "off"}
      firewall:
        syslog: {enabled: true}
        sshServer: {allowedIps: ["${adminNetwork}"]}
      advancedSettings:
        Annotations.WelcomeMessage: Authorized use only.
        Config.HostAgent.plugins.solo.enableMob: "false"
        Security.AccountLockFailures: "3"
        UserVars.ESXiShellInteractiveTimeOut: "900"

  # A VMkernel adapter can be bound to iSCSI only if it has exactly one uplink.
  storageSwitch:
    type: vsphere:HostVirtualSwitch
    properties:
      name: storage
      hostSystemId: ${hostId}
      networkAdapters: ["${storageUplink}"]
      activeNics: ["${storageUplink}"]
  storageGroup:
    type: vsphere:HostPortGroup
    properties:
      name: iscsi-a
      hostSystemId: ${hostId}
      virtualSwitchName: ${storageSwitch.name}
  storageAdapter:
    type: vsphere:Vnic
    properties:
      host: ${hostId}
      portgroup: ${storageGroup.name}
      ipv4: {ip: "${storageAddress}", netmask: 255.255.255.0}

  iscsi:
    type: vsphere:HostIscsi
    properties:
      hostSystemId: ${hostId}
      vnics: ["${storageAdapter.id}"]
      chap: {name: esxi, secret: "${chapSecret}"}
      targets:
        - address: ${storageServer}
  datastore:
    type: vsphere:VmfsDatastore
    properties:
      name: iscsi-1
      hostSystemId: ${hostId}
      disks: ["${iscsi.disks[0]}"]

outputs:
  initiator: ${iscsi.iqn}
  datastoreId: ${datastore.id}
