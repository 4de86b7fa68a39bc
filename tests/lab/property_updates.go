package main

import (
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, PropertyCollector.WaitForUpdatesEx. Each filter remembers
// what it has reported, and compares that with the live objects whenever anything has changed.

// gatherTime lets a burst of changes share one comparison.
const gatherTime = time.Millisecond

type collector struct {
	mo.PropertyCollector
	filters []*filter
	version int
	// last is repeated to a client that asks again with lastAsked, because its reply was lost.
	last      *types.UpdateSet
	lastAsked string
	// waiter counts waits and cancellations; a wait ends when it is no longer the newest.
	waiter  int
	waiting int
}

type filter struct {
	mo.PropertyFilter
	owner           *collector
	reported        map[ref]*types.ObjectContent
	reportedMissing bool
}

func newCollector(self ref) *collector {
	return &collector{PropertyCollector: mo.PropertyCollector{Self: self}}
}

func init() {
	onMethod("PropertyCollector", func(c *call, _ *collector, _ *types.CreatePropertyCollector) (ref, fault) {
		return c.session.Registry.Put(newCollector(c.session.newRef("PropertyCollector"))).Reference(), nil
	})
	onMethod("PropertyCollector", func(c *call, p *collector, _ *types.DestroyPropertyCollector) (none, fault) {
		for _, f := range slices.Clone(p.filters) {
			c.destroyFilter(f)
		}
		p.waiter++
		c.forget(p.Self)
		return nil, nil
	})
	onMethod("PropertyCollector", func(_ *call, p *collector, _ *types.CancelWaitForUpdates) (none, fault) {
		p.waiter++
		return nil, nil
	})
	onMethod("PropertyCollector", createFilter)
	onMethod("PropertyFilter", func(c *call, f *filter, _ *types.DestroyPropertyFilter) (none, fault) {
		c.destroyFilter(f)
		return nil, nil
	})
	onMethod("PropertyCollector", func(c *call, p *collector, r *types.WaitForUpdatesEx) (*types.UpdateSet, fault) {
		return c.waitForUpdates(p, r.Version, valueOf(r.Options))
	})
	onMethod("PropertyCollector", func(c *call, p *collector, r *types.WaitForUpdates) (*types.UpdateSet, fault) {
		return c.waitForUpdates(p, r.Version, types.WaitOptions{})
	})
	onMethod("PropertyCollector", func(c *call, p *collector, r *types.CheckForUpdates) (*types.UpdateSet, fault) {
		return c.waitForUpdates(p, r.Version, types.WaitOptions{MaxWaitSeconds: ptr[int32](0)})
	})
}

// forget removes an object that belongs to the session.
func (c *call) forget(r ref) { c.session.Registry.Remove(c.stockContext(), r) }

func createFilter(c *call, p *collector, r *types.CreateFilter) (*ref, fault) {
	if _, f := c.retrieve([]types.PropertyFilterSpec{r.Spec}); f != nil {
		return nil, f
	}
	f := &filter{owner: p, reported: map[ref]*types.ObjectContent{}}
	f.Self, f.Spec, f.PartialUpdates = c.session.newRef("PropertyFilter"), r.Spec, r.PartialUpdates
	c.session.Registry.Put(f)
	p.filters, p.Filter = append(p.filters, f), append(p.Filter, f.Self)
	return &f.Self, nil
}

func (c *call) destroyFilter(f *filter) {
	f.owner.filters = slices.DeleteFunc(f.owner.filters, func(other *filter) bool { return other == f })
	removeRef(&f.owner.Filter, f.Self)
	c.forget(f.Self)
}

func (c *call) waitForUpdates(p *collector, version string, o types.WaitOptions) (*types.UpdateSet, fault) {
	p.waiter++
	waiter := p.waiter
	if p.waiting > 0 {
		c.notify()
	}
	p.waiting++
	defer func() { p.waiting-- }()
	switch {
	case version == "":
		for _, f := range p.filters {
			clear(f.reported)
		}
	case version == p.lastAsked:
		return p.last, nil
	case version != strconv.Itoa(p.version):
		return nil, &types.InvalidCollectorVersion{}
	}
	var deadline <-chan time.Time
	if o.MaxWaitSeconds != nil {
		deadline = time.After(time.Duration(*o.MaxWaitSeconds) * time.Second)
	}
	for {
		// That a wait ends like this with its session is general knowledge, unchecked.
		if p.waiter != waiter || c.session.ended || c.http.Context().Err() != nil {
			return nil, &types.RequestCanceled{}
		}
		set, f := c.gather(p, c.pageSize(o.MaxObjectUpdates))
		if f != nil {
			return nil, f
		}
		if len(set.FilterSet) > 0 {
			p.version++
			set.Version = strconv.Itoa(p.version)
			p.last, p.lastAsked = set, version
			return set, nil
		}
		if !c.awaitChange(deadline) {
			return nil, nil
		}
	}
}

// awaitChange gives up the lock until something happens. It returns false at the deadline.
func (c *call) awaitChange(deadline <-chan time.Time) bool {
	changed := c.changed
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-changed:
		time.Sleep(gatherTime)
	case <-c.http.Context().Done():
	case <-deadline:
		return false
	}
	return true
}

func (c *call) gather(p *collector, room int) (*types.UpdateSet, fault) {
	set := &types.UpdateSet{}
	for _, f := range p.filters {
		selected, err := c.selectObjects(&f.Spec)
		if err != nil {
			return nil, err
		}
		update := types.PropertyFilterUpdate{Filter: f.Self}
		fits := func(change types.ObjectUpdate) bool {
			if room == 0 {
				set.Truncated = ptr(true)
				return false
			}
			room--
			update.ObjectSet = append(update.ObjectSet, change)
			return true
		}
		for _, object := range selected.objects {
			live, err := c.readObject(object, f.Spec.PropSet)
			if err != nil {
				return nil, err
			}
			if live == nil || reflect.DeepEqual(f.reported[live.Obj], live) {
				continue
			}
			if live = deepCopy(live); fits(difference(f.reported[live.Obj], live)) {
				f.reported[live.Obj] = live
			}
		}
		for r := range f.reported {
			if !selected.included[r] && fits(types.ObjectUpdate{Kind: types.ObjectUpdateKindLeave, Obj: r}) {
				delete(f.reported, r)
			}
		}
		if !f.reportedMissing && isTrue(f.Spec.ReportMissingObjectsInResults) {
			for _, r := range selected.missing {
				update.MissingSet = append(update.MissingSet, types.MissingObject{Obj: r, Fault: *localized(&types.ManagedObjectNotFound{Obj: r})})
			}
		}
		f.reportedMissing = true
		if len(update.ObjectSet)+len(update.MissingSet) > 0 {
			set.FilterSet = append(set.FilterSet, update)
		}
	}
	return set, nil
}

func difference(before, after *types.ObjectContent) types.ObjectUpdate {
	update := types.ObjectUpdate{Kind: types.ObjectUpdateKindModify, Obj: after.Obj, MissingSet: after.MissingSet}
	if before == nil {
		update.Kind, before = types.ObjectUpdateKindEnter, &types.ObjectContent{}
	}
	for i, property := range after.PropSet {
		if i >= len(before.PropSet) || !reflect.DeepEqual(before.PropSet[i], property) {
			update.ChangeSet = append(update.ChangeSet, types.PropertyChange{Name: property.Name, Op: types.PropertyChangeOpAssign, Val: property.Val})
		}
	}
	return update
}
