package main

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source for this file: API reference, EventManager, EventFilterSpec and HistoryCollector.

const (
	maxEventCollectors = 32
	maxEventsPerReply  = 1000
	defaultLatestPage  = 10
)

type eventLog struct {
	events []types.BaseEvent
	key    int32
}

func (e *eventLog) nextKey() int32 {
	e.key++
	return e.key
}

type eventCollector struct {
	mo.EventHistoryCollector
	spec     types.EventFilterSpec
	pageSize int
	matched  []types.BaseEvent
	scanned  int
	position int
}

func init() {
	onMethod("EventManager", func(c *call, _ mo.Reference, r *types.PostEvent) (none, fault) {
		c.postEvent(r.EventToPost, r.EventToPost.GetEvent().FullFormattedMessage)
		return nil, nil
	})
	onMethod("EventManager", queryEvents)
	onMethod("EventManager", createEventCollector)
	const kind = "EventHistoryCollector"
	computed(kind, "latestPage", func(c *call, object mo.Reference) any {
		e := object.(*eventCollector)
		return newestFirst(e.events(c.lab), e.pageSize)
	})
	onMethod(kind, func(c *call, e *eventCollector, r *types.ReadNextEvents) ([]types.BaseEvent, fault) {
		if r.MaxCount <= 0 || r.MaxCount > maxEventsPerReply {
			return nil, invalidArgument("maxCount")
		}
		events, from := e.events(c.lab), e.position
		e.position = min(from+int(r.MaxCount), len(events))
		return events[from:e.position], nil
	})
	onMethod(kind, func(c *call, e *eventCollector, r *types.ReadPreviousEvents) ([]types.BaseEvent, fault) {
		if r.MaxCount <= 0 || r.MaxCount > maxEventsPerReply {
			return nil, invalidArgument("maxCount")
		}
		events := newestFirst(e.events(c.lab)[:e.position], int(r.MaxCount))
		e.position -= len(events)
		return events, nil
	})
	onMethod(kind, func(_ *call, e *eventCollector, r *types.SetCollectorPageSize) (none, fault) {
		if r.MaxCount < 0 || r.MaxCount > maxEventsPerReply {
			return nil, invalidArgument("maxCount")
		}
		e.pageSize = int(r.MaxCount)
		return nil, nil
	})
	onMethod(kind, func(_ *call, e *eventCollector, _ *types.RewindCollector) (none, fault) {
		e.position = 0
		return nil, nil
	})
	onMethod(kind, func(c *call, e *eventCollector, _ *types.ResetCollector) (none, fault) {
		e.position = max(len(e.events(c.lab))-e.pageSize, 0)
		return nil, nil
	})
	onMethod(kind, func(c *call, e *eventCollector, _ *types.DestroyCollector) (none, fault) {
		c.forget(e.Self)
		return nil, nil
	})
}

func (l *lab) postEvent(event types.BaseEvent, message string) {
	history, e := state[eventLog](l), event.GetEvent()
	e.Key, e.CreatedTime, e.FullFormattedMessage = history.nextKey(), now(), message
	e.ChainId, e.UserName = e.Key, l.user()
	history.events = append(history.events, event)
}

// postVMEvent fills in where the VM lives, and posts the event.
func (l *lab) postVMEvent(vm *machine, event types.BaseEvent, message string) {
	name := func(r ref) types.EntityEventArgument { return types.EntityEventArgument{Name: l.nameOf(r)} }
	e, host := event.GetEvent(), find[*mo.HostSystem](l, *vm.Runtime.Host)
	e.Vm = &types.VmEventArgument{EntityEventArgument: name(vm.Self), Vm: vm.Self}
	if host != nil {
		datacenter := l.datacenterOf(host.Self).Self
		e.Host = &types.HostEventArgument{EntityEventArgument: name(host.Self), Host: host.Self}
		e.ComputeResource = &types.ComputeResourceEventArgument{EntityEventArgument: name(*host.Parent), ComputeResource: *host.Parent}
		e.Datacenter = &types.DatacenterEventArgument{EntityEventArgument: name(datacenter), Datacenter: datacenter}
	}
	l.postEvent(event, message)
}

func newestFirst(events []types.BaseEvent, limit int) []types.BaseEvent {
	newest := slices.Clone(events[max(len(events)-limit, 0):])
	slices.Reverse(newest)
	return newest
}

// The order, and that ESXi lacks this method, are as in the simulator.
func queryEvents(c *call, _ mo.Reference, r *types.QueryEvents) ([]types.BaseEvent, fault) {
	if c.esxi {
		return nil, &types.NotImplemented{}
	}
	if f := c.checkEventFilter(r.Filter); f != nil {
		return nil, f
	}
	query := eventCollector{spec: r.Filter}
	return newestFirst(query.events(c.lab), cmp.Or(int(r.Filter.MaxCount), maxEventsPerReply)), nil
}

func (c *call) checkEventFilter(spec types.EventFilterSpec) fault {
	if spec.MaxCount < 0 || spec.MaxCount > maxEventsPerReply {
		return invalidArgument("maxCount")
	}
	if spec.Entity != nil && c.get(spec.Entity.Entity) == nil {
		return &types.ManagedObjectNotFound{Obj: spec.Entity.Entity}
	}
	return nil
}

func createEventCollector(c *call, _ mo.Reference, r *types.CreateCollectorForEvents) (*ref, fault) {
	if f := c.checkEventFilter(r.Filter); f != nil {
		return nil, f
	}
	if len(c.session.Registry.AllReference("EventHistoryCollector")) >= maxEventCollectors {
		return nil, explain(&types.InvalidState{}, "The session already has %d event collectors.", maxEventCollectors)
	}
	e := &eventCollector{spec: r.Filter, pageSize: defaultLatestPage}
	e.Self, e.Filter = c.session.newRef("EventHistoryCollector"), r.Filter
	c.session.Registry.Put(e)
	return &e.Self, nil
}

// events returns all that match, oldest first.
func (e *eventCollector) events(l *lab) []types.BaseEvent {
	history := state[eventLog](l).events
	if e.scanned == len(history) {
		return e.matched
	}
	entities := l.entitiesIn(e.spec.Entity)
	for _, event := range history[e.scanned:] {
		if matchesFilter(event, e.spec) && (entities == nil || concernsAny(event.GetEvent(), entities)) {
			e.matched = append(e.matched, event)
		}
	}
	e.scanned = len(history)
	return e.matched
}

// entitiesIn returns nil if the filter admits every entity.
func (l *lab) entitiesIn(filter *types.EventFilterSpecByEntity) map[ref]bool {
	if filter == nil || filter.Recursion == types.EventFilterSpecRecursionOptionAll && filter.Entity == l.content().RootFolder {
		return nil
	}
	entities := map[ref]bool{filter.Entity: filter.Recursion != types.EventFilterSpecRecursionOptionChildren}
	var below []ref
	switch filter.Recursion {
	case types.EventFilterSpecRecursionOptionChildren:
		below = children(l.get(filter.Entity))
	case types.EventFilterSpecRecursionOptionAll:
		below = l.descendants(filter.Entity)
	}
	for _, r := range below {
		entities[r] = true
	}
	return entities
}

func concernsAny(e *types.Event, entities map[ref]bool) bool {
	return entities[valueOf(e.Vm).Vm] || entities[valueOf(e.Host).Host] ||
		entities[valueOf(e.ComputeResource).ComputeResource] || entities[valueOf(e.Datacenter).Datacenter]
}

func matchesFilter(event types.BaseEvent, spec types.EventFilterSpec) bool {
	e, period := event.GetEvent(), valueOf(spec.Time)
	if period.BeginTime != nil && e.CreatedTime.Before(*period.BeginTime) || period.EndTime != nil && e.CreatedTime.After(*period.EndTime) ||
		spec.EventChainId != 0 && spec.EventChainId != e.ChainId {
		return false
	}
	kinds := slices.Concat(spec.EventTypeId, spec.Type)
	if extended, ok := event.(*types.EventEx); ok && slices.Contains(kinds, extended.EventTypeId) {
		return true
	}
	return len(kinds) == 0 || slices.ContainsFunc(layers(event), func(layer reflect.Value) bool {
		name := layer.Type().Name()
		return slices.Contains(kinds, name) || slices.Contains(kinds, "vim.event."+name)
	})
}
