package main

import (
	"reflect"
	"strings"
	"sync"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// stockContext is for calling the simulator's own code. All calls share one context because its
// object locks are re-entrant per context: a lock that a panic left held then blocks nobody.
func (c *call) stockContext() *simulator.Context {
	ctx := c.model.Service.Context
	ctx.Map, ctx.Caller = c.objects, &c.this
	if c.session != nil {
		ctx.Session = &c.session.Session
	}
	if c.endpoint != c.objects {
		return ctx.For(c.endpoint.Path)
	}
	return ctx
}

// stock lets the unchanged simulator answer. Any task that it starts has ended on return.
func (c *call) stock() (any, fault) {
	name := strings.ToUpper(c.method[:1]) + strings.Replace(c.method[1:], "_Task", "Task", 1)
	method := reflect.ValueOf(c.object).MethodByName(name)
	if !method.IsValid() {
		return nil, explain(&types.MethodNotFound{Receiver: c.this, Method: c.method}, "the lab has no %s on %s", c.method, c.this)
	}
	arguments := []reflect.Value{reflect.ValueOf(c.request)}
	if method.Type().NumIn() == 2 {
		arguments = append([]reflect.Value{reflect.ValueOf(c.stockContext())}, arguments...)
	}
	tasks := state[stockTasks](c.lab)
	defer tasks.running.Wait()
	body := method.Call(arguments)[0]
	tasks.running.Wait()

	if failure := body.Interface().(soap.HasFault).Fault(); failure != nil {
		f := deepCopy(failure.Detail.Fault.(fault))
		if failure.String != "" && faultMessage(f) == typeName(f) {
			f = explain(f, "%s", failure.String)
		}
		return nil, f
	}
	response := concrete(body).FieldByName("Res")
	if result := response.Elem().FieldByName("Returnval"); result.IsValid() {
		if r, ok := result.Interface().(ref); ok && r.Type == "Task" {
			c.finished = find[*simulator.Task](c.lab, r)
			c.describeTask(&c.finished.Info)
		}
	}
	return response.Interface(), nil
}

// stockTasks follows the goroutines of the simulator's tasks, so that none outlives the lab's lock
// and none can crash the process.
type stockTasks struct {
	running sync.WaitGroup
	started sync.Map
}

func (*stockTasks) Reference() ref { return ref{Type: "Lab", Value: "tasks"} }

func (s *stockTasks) PutObject(_ *simulator.Context, object mo.Reference) {
	task, ok := object.(*simulator.Task)
	if !ok || task.Execute == nil {
		return
	}
	s.running.Add(1)
	s.started.Store(task.Self, true)
	execute := task.Execute
	task.Execute = func(t *simulator.Task) (result types.AnyType, f fault) {
		defer faultFromPanic(&f)
		return execute(t)
	}
}

func (s *stockTasks) UpdateObject(_ *simulator.Context, object mo.Reference, _ []types.PropertyChange) {
	if task, ok := object.(*mo.Task); ok && task.Info.CompleteTime != nil {
		if _, ours := s.started.LoadAndDelete(task.Self); ours {
			s.running.Done()
		}
	}
}

func (*stockTasks) RemoveObject(*simulator.Context, ref) {}
