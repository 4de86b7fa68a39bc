name: windows-agent-ts
description: A Windows clone that gets a folder, a configuration agent and a restart
runtime: nodejs
packages:
  vsphere: vsphere@6.1.1
