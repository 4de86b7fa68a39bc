package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"github.com/vmware/govmomi/vim25/mo"
)

// Everything here is called from a file's init function.

// anyKind registers a method on every managed type.
const anyKind = "*"

// none is the result type of a method that returns nothing.
type none = *struct{}

type (
	methodKey struct{ kind, name string }
	handler   struct {
		accepts func(mo.Reference) bool
		run     func(*call) (any, fault)
		isTask  bool
	}
	wrapper func(c *call, next func() (any, fault)) (any, fault)
	route   func(*lab, http.ResponseWriter, *http.Request)
)

var (
	handlers      = map[methodKey]handler{}
	requestTypes  = map[string]reflect.Type{}
	wrappers      = map[string][]wrapper{}
	httpRoutes    = map[string]route{}
	controlRoutes = map[string]route{}
	startHooks    []func(*lab) error
)

// onMethod answers the SOAP method that Request is named after, on a managed type and its
// subtypes. Object is the simulator's struct or an mo struct that it embeds.
func onMethod[Object, Request, Result any](kind string, f func(*call, Object, *Request) (Result, fault)) {
	register(kind, false, func(c *call, object Object, request *Request) (any, fault) {
		result, err := f(c, object, request)
		return responseOf(result), err
	})
}

// onTask is onMethod for a method that returns a task: f is the task's work.
func onTask[Object, Request any](kind string, f func(*call, Object, *Request) (any, fault)) {
	register(kind, true, f)
}

func register[Object, Request any](kind string, isTask bool, f func(*call, Object, *Request) (any, fault)) {
	request := reflect.TypeFor[Request]()
	key := methodKey{kind, request.Name()}
	if _, taken := handlers[key]; taken {
		panic(fmt.Sprintf("%s.%s has two handlers: use aroundMethod to extend one", kind, key.name))
	}
	requestTypes[key.name] = request
	handlers[key] = handler{
		isTask:  isTask,
		accepts: func(object mo.Reference) bool { _, ok := as[Object](object); return ok },
		run: func(c *call) (any, fault) {
			object, _ := as[Object](c.object)
			return f(c, object, c.request.(*Request))
		},
	}
}

// aroundMethod wraps a method on every type, whether the lab or the simulator answers it.
func aroundMethod(name string, w wrapper) { wrappers[name] = append(wrappers[name], w) }

// onHTTP serves a net/http pattern on the vSphere address, ahead of the simulator and without the lock.
func onHTTP(pattern string, r route) { httpRoutes[pattern] = r }

// onREST is onHTTP for a route that needs vCenter and a REST session.
func onREST(pattern string, r route) {
	onHTTP(pattern, func(l *lab, w http.ResponseWriter, request *http.Request) {
		if l.requireRESTSession(w, request) {
			r(l, w, request)
		}
	})
}

// onStart runs f under the lock once the standard inventory exists.
func onStart(f func(*lab) error) { startHooks = append(startHooks, f) }

var errNotFound = errors.New("not found")

// onControl adds a route to the control API. f gets the decoded body and runs under the lock.
func onControl[Body any](pattern string, f func(*lab, *http.Request, Body) (any, error)) {
	controlRoutes[pattern] = func(l *lab, w http.ResponseWriter, r *http.Request) {
		var body Body
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		var reply []byte
		if err == nil || err == io.EOF {
			l.change(func() {
				var panicked fault
				defer func() { err = cmp.Or(asError(panicked), err) }()
				defer faultFromPanic(&panicked)
				var result any
				if result, err = f(l, r, body); err == nil {
					if result == nil {
						result = struct{}{}
					}
					reply, err = json.Marshal(result)
				}
			})
		}
		switch {
		case errors.Is(err, errNotFound):
			writeJSON(w, http.StatusNotFound, map[string]string{"error": err.Error()})
		case err != nil:
			writeJSON(w, http.StatusBadRequest, map[string]string{"error": err.Error()})
		default:
			writeJSON(w, http.StatusOK, json.RawMessage(reply))
		}
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func (l *lab) mux(routes map[string]route) *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, serve := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { serve(l, w, r) })
	}
	return mux
}
