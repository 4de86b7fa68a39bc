package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

const (
	resetBefore   = "reset"
	lostReply     = "lost-reply"
	unavailable   = "503"
	expireSession = "expire-session"
	missingSet    = "missing-set"
	silence       = "silence"
	soapFault     = "fault"
	taskError     = "task-error"
	hold          = "hold"
	forbid        = "forbid"
	refuse        = "refuse"
)

var faultKinds = []string{resetBefore, lostReply, unavailable, expireSession, missingSet, silence, soapFault, taskError, hold, forbid, refuse}

type faultRule struct {
	Kind      string `json:"kind"`
	Protocol  string `json:"protocol,omitempty"`
	Method    string `json:"method,omitempty"`
	Path      string `json:"path,omitempty"`
	Object    string `json:"object,omitempty"`
	Nth       int    `json:"nth,omitempty"`
	Count     int    `json:"count,omitempty"`
	Fault     string `json:"fault,omitempty"`
	Privilege string `json:"privilege,omitempty"`
	OnCancel  string `json:"onCancel,omitempty"`
	Queued    bool   `json:"queued,omitempty"`
	Status    int    `json:"status,omitempty"`
	Fired     int    `json:"fired"`

	seen   int
	lifted chan struct{}
}

type faultRules struct{ rules []*faultRule }

func init() {
	onControl("POST /faults", func(l *lab, _ *http.Request, rule faultRule) (any, error) {
		if err := rule.validate(); err != nil {
			return nil, err
		}
		if rule.Kind == forbid || rule.Kind == refuse {
			rule.Count = cmp.Or(rule.Count, -1)
		}
		rule.Nth, rule.Count, rule.lifted = max(rule.Nth, 1), cmp.Or(rule.Count, 1), make(chan struct{})
		active := state[faultRules](l)
		active.rules = append(active.rules, &rule)
		return rule, nil
	})
	onControl("GET /faults", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		return append([]*faultRule{}, state[faultRules](l).rules...), nil
	})
	onControl("DELETE /faults", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		active := state[faultRules](l)
		for _, rule := range active.rules {
			close(rule.lifted)
		}
		active.rules = nil
		l.releaseTasks()
		return nil, nil
	})
}

func (r *faultRule) validate() error {
	switch {
	case !slices.Contains(faultKinds, r.Kind):
		return fmt.Errorf("kind must be one of %s", strings.Join(faultKinds, ", "))
	case (r.Kind == soapFault || r.Kind == taskError) && newFault(r.Fault) == nil:
		return fmt.Errorf("fault %q is not a vSphere fault type", r.Fault)
	case r.Status != 0 && (r.Status < 400 || r.Status > 599 || r.Kind != unavailable && r.Kind != lostReply):
		return errors.New("status must be from 400 to 599, and needs the kind 503 or lost-reply")
	case r.Queued && r.Kind != hold:
		return errors.New("queued needs the kind hold")
	case r.Kind == forbid && r.Object == "":
		return errors.New("forbid needs an object")
	case r.Kind == refuse && r.Protocol == "":
		return errors.New("refuse needs a protocol")
	case !slices.Contains([]string{"", "soap", "pbm", "vsan", "sso", "rest", "http"}, r.Protocol):
		return errors.New("protocol must be soap, pbm, vsan, rest or http")
	case !slices.Contains([]string{"", "cancel", "finish", "refuse"}, r.OnCancel):
		return errors.New("onCancel must be cancel, finish or refuse")
	}
	return nil
}

func (r *faultRule) is(kind string) bool { return r != nil && r.Kind == kind }

func (r *faultRule) actsOnTask() bool { return r.is(hold) || r.is(taskError) }

// match returns the first rule that fires on a request. Every rule counts the request.
func (f *faultRules) match(e *requestEntry) (fired *faultRule) {
	for _, r := range f.rules {
		matches := (r.Protocol == "" || r.Protocol == e.Protocol) &&
			(r.Method == "" || r.Method == e.Method) &&
			(r.Object == "" || r.Object == e.Target || r.Object == e.TargetName) &&
			strings.Contains(e.Path, r.Path) &&
			(!r.actsOnTask() || strings.HasSuffix(e.Method, "_Task"))
		if !matches {
			continue
		}
		r.seen++
		if fired == nil && r.seen >= r.Nth && (r.Count < 0 || r.Fired < r.Count) {
			r.Fired++
			fired = r
		}
	}
	return fired
}

func newFault(name string) fault {
	t, ok := types.TypeFunc()(name)
	if !ok {
		return nil
	}
	f, _ := reflect.New(t).Interface().(fault)
	return f
}

// soapFault builds the rule's fault, with the fields that the API requires of the common ones.
func (r *faultRule) soapFault(c *call) fault {
	f := newFault(cmp.Or(r.Fault, "NoPermission"))
	switch f := f.(type) {
	case types.BaseNoPermission:
		*f.GetNoPermission() = r.denial(c.this)
	case types.BaseTaskInProgress:
		f.GetTaskInProgress().Task = c.finishedTask()
	case *types.ManagedObjectNotFound:
		f.Obj = c.this
	case *types.DuplicateName:
		f.Name, f.Object = c.nameOf(c.this), c.this
	case *types.InvalidPowerState:
		f.ExistingState = types.VirtualMachinePowerStatePoweredOn
	}
	return f
}

func (r *faultRule) denial(object ref) types.NoPermission {
	return types.NoPermission{Object: &object, PrivilegeId: cmp.Or(r.Privilege, "System.Read")}
}

func (c *call) injectedFault() fault {
	if r := c.injected; r.is(soapFault) || r.is(forbid) || r.is(refuse) {
		return r.soapFault(c)
	}
	return nil
}

// forbidden returns the fault that reading an object's properties gives, if a rule forbids it.
func (c *call) forbidden(object ref) fault {
	for _, r := range state[faultRules](c.lab).rules {
		if r.Kind == forbid && r.Method == "" && (r.Object == object.Value || r.Object == c.nameOf(object)) {
			return ptr(r.denial(object))
		}
	}
	return nil
}

// injectHTTP gives a request that is not SOAP the nearest thing to the rule's fault.
func (l *lab) injectHTTP(rule *faultRule, w http.ResponseWriter, r *http.Request) {
	switch {
	case rule.is(expireSession) || rule.is(missingSet) || rule.Fault == "NotAuthenticated":
		l.change(func() {
			delete(table[restSessions](l), restSessionID(r))
			if !isREST(r.URL.Path) {
				l.endSession(l.sessionOf(r))
			}
		})
		restError(w, r, http.StatusUnauthorized, "unauthenticated", "Authentication required.")
	case rule.is(forbid) || rule.Fault == "NoPermission":
		restError(w, r, http.StatusForbidden, "unauthorized", "Permission to perform this operation was denied.")
	case rule.Fault == "TaskInProgress":
		restError(w, r, http.StatusBadRequest, "resource_busy", "The resource is busy.")
	case rule.Fault == "ConcurrentAccess":
		restError(w, r, http.StatusBadRequest, "concurrent_change", "The resource was changed meanwhile.")
	default:
		restError(w, r, http.StatusInternalServerError, "internal_server_error", rule.Fault)
	}
}
