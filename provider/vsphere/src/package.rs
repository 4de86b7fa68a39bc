//! The list of everything that the provider offers.

use serde_json::json;

use crate::prelude::*;

pub fn package() -> Package {
    let mut package = Package::new("vsphere", crate::VERSION, metadata);
    crate::access::register(&mut package);
    crate::cluster::register(&mut package);
    crate::guest::register(&mut package);
    crate::hosts::register(&mut package);
    crate::images::register(&mut package);
    crate::inventory::register(&mut package);
    crate::library::register(&mut package);
    crate::disks::register(&mut package);
    crate::pools::register(&mut package);
    crate::stored_customization::register(&mut package);
    crate::tagging::register(&mut package);
    crate::network::register(&mut package);
    crate::platform::register(&mut package);
    crate::vm::register(&mut package);
    crate::storage::register(&mut package);
    package
}

/// The language settings are those that keep generated SDKs' names equal to the bridged provider's.
fn metadata() -> serde_json::Value {
    json!({
        "displayName": "vSphere",
        "description": "A native Pulumi provider for VMware vSphere.",
        "keywords": ["pulumi", "vsphere", "category/infrastructure", "kind/native"],
        "license": "Apache-2.0",
        "language": {
            "csharp": {"compatibility": "tfbridge20", "namespaces": {"vsphere": "VSphere"}, "respectSchemaVersion": true},
            "go": {
                "importBasePath": "github.com/pulumi/pulumi-vsphere/sdk/v4/go/vsphere",
                "generateExtraInputTypes": true,
                "generateResourceContainerTypes": true,
                "respectSchemaVersion": true,
            },
            "nodejs": {"compatibility": "tfbridge20", "disableUnionOutputTypes": true, "respectSchemaVersion": true},
            "python": {"compatibility": "tfbridge20", "pyproject": {"enabled": true}, "respectSchemaVersion": true},
        },
    })
}
