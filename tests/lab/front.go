package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The front door: every request is logged, delayed and offered to the fault rules here.

type connection struct {
	net.Conn
	id int
}

type connections struct {
	open  map[net.Conn]bool
	count int
}

type connectionKey struct{}

func init() {
	onControl("POST /connections/drop", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		return map[string]int{"dropped": state[connections](l).resetAll()}, nil
	})
}

// takeOver puts the lab in front of the simulator's server, before anybody knows its address.
func (l *lab) takeOver(server *http.Server) {
	known := state[connections](l)
	known.open = map[net.Conn]bool{}
	routes := l.mux(httpRoutes)
	server.ErrorLog = log.New(io.Discard, "", 0) // Refused handshakes are what some tests want.
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.serve(routes, w, r) })
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		l.read(func() {
			known.count++
			known.open[conn] = true
			ctx = context.WithValue(ctx, connectionKey{}, connection{conn, known.count})
		})
		return ctx
	}
	previous := server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		previous(conn, state)
		if state == http.StateClosed {
			l.read(func() { delete(known.open, conn) })
		}
	}
}

func (l *lab) dropConnections() { l.read(func() { state[connections](l).resetAll() }) }

func (c *connections) resetAll() int {
	for conn := range c.open {
		reset(conn)
	}
	return len(c.open)
}

func reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// isInternal recognises the simulator's REST handlers, which call the SOAP API as a govmomi client.
func isInternal(r *http.Request) bool {
	return strings.HasPrefix(r.UserAgent(), strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")+" govmomi/")
}

// An exchange is one request on its way through the lab.
type exchange struct {
	http.ResponseWriter
	entry   requestEntry
	call    *call
	invalid fault
	discard bool
}

func (e *exchange) WriteHeader(status int) {
	e.entry.Status = cmp.Or(e.entry.Status, status)
	if !e.discard {
		e.ResponseWriter.WriteHeader(status)
	}
}

func (e *exchange) Write(data []byte) (int, error) {
	e.entry.Status = cmp.Or(e.entry.Status, http.StatusOK)
	if e.discard {
		return len(data), nil
	}
	e.entry.Bytes += len(data)
	return e.ResponseWriter.Write(data)
}

// logReply mends a REST handler's reply, and makes it part of the request's entry in the log.
func (e *exchange) logReply(serve http.HandlerFunc) http.HandlerFunc {
	if e.entry.Protocol != "rest" || isLibraryTransfer(e.entry.Path) {
		return serve
	}
	return func(w http.ResponseWriter, r *http.Request) {
		recorded := mendReply(serve, r)
		e.entry.Reply, e.entry.ReplyStatus = recorded.Body.String(), recorded.Code
		maps.Copy(w.Header(), recorded.Header())
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(recorded.Body.Bytes())
	}
}

func (l *lab) receive(w http.ResponseWriter, r *http.Request) *exchange {
	e := &exchange{ResponseWriter: w, entry: requestEntry{Protocol: "http", Method: r.Method, Target: r.URL.RequestURI(), Path: r.URL.Path}}
	if endpoint := l.soapEndpoint(r.URL.Path); endpoint != nil && r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body)
		action := strings.Trim(r.Header.Get("SOAPAction"), `"`)
		e.entry.Protocol = strings.Replace(endpoint.Namespace, "vim25", "soap", 1)
		e.entry.Body, e.entry.SOAPAction = string(body), action
		_, e.entry.Version, _ = strings.Cut(action, "/")
		if e.call, e.invalid = decodeCall(l, endpoint, r, body); e.call != nil {
			e.entry.Method, e.entry.Target, e.entry.TargetType = e.call.method, e.call.this.Value, e.call.this.Type
		}
	} else if isSSO(r.URL.Path) {
		body, _ := io.ReadAll(r.Body)
		e.entry.Protocol, e.entry.Method, e.entry.Body = "sso", ssoMethod(body), string(body)
		r.Body = io.NopCloser(bytes.NewReader(body))
	} else if isREST(r.URL.Path) {
		e.entry.Protocol = "rest"
		if !isLibraryTransfer(r.URL.Path) {
			body, _ := io.ReadAll(r.Body)
			e.entry.Body, r.Body = string(body), io.NopCloser(bytes.NewReader(body))
		}
	}
	return e
}

func (l *lab) serve(routes *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	e := l.receive(w, r)
	if isInternal(r) {
		l.respond(routes, e, r)
		return
	}
	conn := r.Context().Value(connectionKey{}).(connection)
	e.entry.Connection = conn.id
	var rule *faultRule
	var logged *requestEntry
	l.read(func() {
		e.entry.TargetName = l.nameOf(ref{Type: e.entry.TargetType, Value: e.entry.Target})
		if rule = state[faultRules](l).match(&e.entry); rule != nil {
			e.entry.Injected = rule.Kind
		}
		logged = state[requestLog](l).add(&e.entry)
	})
	defer l.read(func() { *logged = e.entry })
	time.Sleep(l.latency)

	switch {
	case rule.is(resetBefore):
		reset(conn.Conn)
	case rule.is(silence):
		select {
		case <-r.Context().Done():
		case <-rule.lifted:
		}
		reset(conn.Conn)
	case rule.is(unavailable) || rule.is(refuse) && e.entry.Protocol != "pbm":
		http.Error(e, "no healthy upstream", cmp.Or(rule.Status, http.StatusServiceUnavailable))
	case rule.is(lostReply):
		e.discard = true
		l.respond(routes, e, r)
		if rule.Status == 0 {
			reset(conn.Conn)
		} else {
			http.Error(w, http.StatusText(rule.Status), rule.Status)
		}
	case rule != nil && e.call == nil:
		l.injectHTTP(rule, e, r)
	default:
		if e.call != nil {
			e.call.injected = rule
		}
		l.respond(routes, e, r)
	}
}

func (l *lab) respond(routes *http.ServeMux, e *exchange, r *http.Request) {
	if e.call != nil || e.invalid != nil {
		respondSOAP(e)
		return
	}
	var panicked fault
	defer func() {
		if panicked != nil {
			e.entry.Fault = typeName(panicked)
			restError(e, r, http.StatusInternalServerError, "internal_server_error", faultMessage(panicked))
		}
	}()
	defer faultFromPanic(&panicked)
	switch _, pattern := routes.Handler(r); {
	case l.esxi && e.entry.Protocol == "rest":
		http.NotFound(e, r)
	case pattern != "":
		l.serveWithPropertyRules(e, r, e.logReply(routes.ServeHTTP))
	case e.entry.Protocol == "rest":
		l.serveWithPropertyRules(e, r, e.logReply(l.serveStockREST))
	default:
		l.serveStock(e, r)
	}
	e.entry.Status = cmp.Or(e.entry.Status, http.StatusOK)
}

func respondSOAP(e *exchange) {
	var reply []byte
	f := e.invalid
	if f == nil {
		e.call.reply = e.Header()
		reply, f = e.call.answer()
	} else {
		reply = encodeFault(f)
	}
	e.Header().Set("Content-Type", "text/xml; charset=utf-8")
	if f != nil {
		e.entry.Fault = typeName(f)
		e.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = e.Write(reply)
}
