package main

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, PropertyCollector.

// defaultPageSize is vCenter's limit on objects in one reply. Source: general knowledge, unchecked.
const defaultPageSize = 100

type paging struct {
	Size int `json:"size"`
}

type page struct {
	objects []types.ObjectContent
	size    int
}

// Fetch is the undocumented read of one property that pyvmomi sends. Source: the recordings.
type Fetch struct {
	This ref    `xml:"_this"`
	Prop string `xml:"prop"`
}

func init() {
	onMethod("PropertyCollector", func(c *call, _ mo.Reference, r *types.RetrieveProperties) ([]types.ObjectContent, fault) {
		return c.retrieve(r.SpecSet)
	})
	onMethod("PropertyCollector", func(c *call, _ mo.Reference, r *types.RetrievePropertiesEx) (*types.RetrieveResult, fault) {
		objects, f := c.retrieve(r.SpecSet)
		return c.nextPage(page{objects, c.pageSize(r.Options.MaxObjects)}), f
	})
	onMethod("PropertyCollector", func(c *call, _ mo.Reference, r *types.ContinueRetrievePropertiesEx) (*types.RetrieveResult, fault) {
		rest, ok := c.session.pages[r.Token]
		if !ok {
			return nil, invalidArgument("token")
		}
		delete(c.session.pages, r.Token)
		return c.nextPage(rest), nil
	})
	onMethod("PropertyCollector", func(c *call, _ mo.Reference, r *types.CancelRetrievePropertiesEx) (none, fault) {
		delete(c.session.pages, r.Token)
		return nil, nil
	})
	onMethod(anyKind, fetch)
	onControl("POST /paging", func(l *lab, _ *http.Request, p paging) (any, error) {
		*state[paging](l) = p
		return nil, nil
	})
}

func (c *call) pageSize(asked int32) int {
	limit := cmp.Or(max(state[paging](c.lab).Size, 0), defaultPageSize)
	if asked > 0 {
		return min(limit, int(asked))
	}
	return limit
}

func (c *call) nextPage(p page) *types.RetrieveResult {
	if len(p.objects) == 0 {
		return nil
	}
	if len(p.objects) <= p.size || c.session == nil {
		return &types.RetrieveResult{Objects: p.objects}
	}
	token := uuid.NewString()
	c.session.pages[token] = page{p.objects[p.size:], p.size}
	return &types.RetrieveResult{Objects: p.objects[:p.size], Token: token}
}

// retrieve fails on a missing object, unless reportMissingObjectsInResults is set: then it leaves it out.
func (c *call) retrieve(specs []types.PropertyFilterSpec) ([]types.ObjectContent, fault) {
	var contents []types.ObjectContent
	for i := range specs {
		spec := &specs[i]
		selected, f := c.selectObjects(spec)
		if f != nil {
			return nil, f
		}
		if len(selected.missing) > 0 && c.session == nil {
			return nil, &types.NotAuthenticated{NoPermission: noPermission(selected.missing[0])}
		}
		if len(selected.missing) > 0 && !isTrue(spec.ReportMissingObjectsInResults) {
			return nil, &types.ManagedObjectNotFound{Obj: selected.missing[0]}
		}
		for _, object := range selected.objects {
			content, f := c.readObject(object, spec.PropSet)
			if f != nil {
				return nil, f
			}
			if content != nil {
				content.PropSet = slices.DeleteFunc(content.PropSet, func(p types.DynamicProperty) bool { return p.Val == nil })
				contents = append(contents, deepCopy(*content))
			}
		}
	}
	return contents, nil
}

func fetch(c *call, object mo.Reference, r *Fetch) (any, fault) {
	content, f := c.readObject(object, []types.PropertySpec{{Type: object.Reference().Type, PathSet: []string{r.Prop}}})
	if f != nil {
		return nil, f
	}
	if len(content.MissingSet) > 0 {
		return nil, content.MissingSet[0].Fault.Fault
	}
	return content.PropSet[0].Val, nil
}
