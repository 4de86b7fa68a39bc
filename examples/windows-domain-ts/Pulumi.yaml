name: windows-domain-ts
description: A Windows clone with a static address that joins a domain
runtime: nodejs
packages:
  vsphere: vsphere@6.1.1
