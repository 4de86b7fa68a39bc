package main

import (
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// poolUser has permissions on resource pools, and none on their cluster. It has the lab's one password.
const poolUser = "pool-user@vsphere.local"

// beyondPool denies that account a cluster's configuration. That it needs System.Read, while a name or
// parent needs only the System.View that ancestors grant, is general knowledge, unchecked.
func (c *call) beyondPool(object ref, property string) fault {
	if c.session == nil || c.session.UserName != poolUser || object.Type != clusterKind || !strings.HasPrefix(property, "configuration") {
		return nil
	}
	return &types.NoPermission{Object: &object, PrivilegeId: "System.Read"}
}
