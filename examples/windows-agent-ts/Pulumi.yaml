name: windows-agent-ts
description: A Windows clone that gets a folder, a configuration agent and a restart
runtime: nodejs
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
