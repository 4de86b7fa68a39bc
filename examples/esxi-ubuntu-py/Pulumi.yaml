name: esxi-ubuntu-py
description: Three Ubuntu cloud VMs on a standalone ESXi host
runtime:
  name: python
  options:
    virtualenv: venv
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
