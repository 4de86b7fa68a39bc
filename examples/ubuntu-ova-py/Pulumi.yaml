name: ubuntu-ova-py
description: An Ubuntu cloud image on vCenter, set up through its vApp properties
runtime:
  name: python
  options:
    virtualenv: venv
plugins:
  providers:
    - name: vsphere
      path: ../../target/debug
