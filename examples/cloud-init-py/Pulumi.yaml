name: cloud-init-py
description: A Linux clone with two disks, set up by cloud-init
runtime:
  name: python
  options:
    virtualenv: venv
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
