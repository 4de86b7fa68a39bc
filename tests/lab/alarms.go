package main

import (
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// Source: API reference, AlarmManager and Alarm.

func init() {
	onMethod("AlarmManager", func(c *call, m *simulator.AlarmManager, r *types.GetAlarm) ([]ref, fault) {
		if r.Entity != nil && c.get(*r.Entity) == nil {
			return nil, &types.ManagedObjectNotFound{Obj: *r.Entity}
		}
		var alarms []ref
		for _, alarm := range m.Returnval {
			if r.Entity == nil || find[*mo.Alarm](c.lab, alarm).Info.Entity.Value == r.Entity.Value {
				alarms = append(alarms, alarm)
			}
		}
		return alarms, nil
	})
	aroundMethod("CreateAlarm", func(c *call, next func() (any, fault)) (any, fault) {
		r := c.request.(*types.CreateAlarm)
		entity := c.get(r.Entity)
		if entity == nil {
			return nil, &types.ManagedObjectNotFound{Obj: r.Entity}
		}
		r.Entity = entity.Reference()
		if f := c.checkAlarm(r.Spec.GetAlarmSpec(), &types.AlarmInfo{}); f != nil {
			return nil, f
		}
		response, f := next()
		if created, ok := response.(*types.CreateAlarmResponse); ok {
			find[*mo.Alarm](c.lab, created.Returnval).Info.Key = created.Returnval.Value
		}
		return response, f
	})
	aroundMethod("ReconfigureAlarm", func(c *call, next func() (any, fault)) (any, fault) {
		info := &find[*mo.Alarm](c.lab, c.this).Info
		if f := c.checkAlarm(c.request.(*types.ReconfigureAlarm).Spec.GetAlarmSpec(), info); f != nil {
			return nil, f
		}
		info.LastModifiedTime = now()
		return next()
	})
	// Alarms go with the entity that they are defined on.
	aroundMethod("Destroy_Task", func(c *call, next func() (any, fault)) (any, fault) {
		response, f := next()
		for _, alarm := range all[*simulator.Alarm](c.lab, "Alarm") {
			if c.get(alarm.Info.Entity) == nil {
				alarm.RemoveAlarm(c.stockContext(), &types.RemoveAlarm{This: alarm.Self})
			}
		}
		return response, f
	})
}

func (l *lab) checkAlarm(spec *types.AlarmSpec, current *types.AlarmInfo) fault {
	if spec.Name == "" || len(spec.Name) > 80 {
		return &types.InvalidName{Name: spec.Name}
	}
	for _, other := range all[*mo.Alarm](l, "Alarm") {
		if other.Info.Name == spec.Name && other.Self != current.Alarm {
			return &types.DuplicateName{Name: spec.Name, Object: other.Self}
		}
	}
	if spec.SystemName != current.SystemName {
		return invalidArgument("spec.systemName")
	}
	return nil
}
