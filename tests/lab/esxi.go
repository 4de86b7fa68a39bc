package main

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source: general knowledge, unchecked, and the API reference's NotSupported notes.
var needsVCenter = []string{
	"CloneVM_Task", "CustomizeVM_Task", "InstantClone_Task", "RelocateVM_Task", "MigrateVM_Task", "MarkAsTemplate",
	"MarkAsVirtualMachine", "CreateFolder", "CreateDatacenter", "CreateClusterEx", "CreateVApp", "ApplyEvcModeVM_Task",
}

func init() {
	onStart(func(l *lab) error {
		if l.freeLicence {
			find[*mo.LicenseManager](l, *l.content().LicenseManager).Licenses = []types.LicenseManagerLicenseInfo{{
				LicenseKey: "11111-11111-11111-11111-11111", EditionKey: "esx.hypervisor.cpuPackageCoreLimited",
				Name: "vSphere Hypervisor", CostUnit: "cpuPackage:32core",
			}}
		}
		return nil
	})
}

func (c *call) refusalByESXi() fault {
	switch {
	case c.freeLicence && !allowedByFreeLicence(c):
		return &types.RestrictedVersion{}
	case c.esxi && slices.Contains(needsVCenter, c.method):
		return &types.NotSupported{}
	}
	return nil
}

func allowedByFreeLicence(c *call) bool {
	kind := c.this.Type
	return onlyReads(c.method) || hasAnyPrefix(c.method, "Search", "CreateCollector", "CreateImportSpec", "ParseDescriptor") ||
		hasAnyPrefix(kind, "SessionManager", "Property", "LicenseManager") || strings.Contains(kind, "View") || strings.HasSuffix(kind, "Collector")
}
