package main

import (
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source: API reference, CustomFieldDef. Its type is required, and is that of its values.
func init() {
	aroundMethod("AddCustomFieldDef", func(c *call, next func() (any, fault)) (any, fault) {
		response, f := next()
		if added, ok := response.(*types.AddCustomFieldDefResponse); ok {
			fields := find[*mo.CustomFieldsManager](c.lab, c.this).Field
			added.Returnval.Type, fields[len(fields)-1].Type = "string", "string"
		}
		return response, f
	})
}
