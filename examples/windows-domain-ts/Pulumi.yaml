name: windows-domain-ts
description: A Windows clone with a static address that joins a domain
runtime: nodejs
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
