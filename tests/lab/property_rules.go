package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
)

// Property rules make the server seem to ignore, blank or rewrite a value, as real servers do in
// more ways than anybody has listed. They change only replies. The object itself takes each write,
// so that a rule can name any property without knowing which methods set it.

const (
	ignoreProperty  = "ignore"
	blankProperty   = "blank"
	rewriteProperty = "rewrite"
)

type propertyRule struct {
	Kind        string          `json:"kind"`
	Path        string          `json:"path"`
	Value       json.RawMessage `json:"value,omitempty"`
	Object      string          `json:"object,omitempty"`
	Method      string          `json:"method,omitempty"`
	URL         string          `json:"url,omitempty"`
	OnlyChanges bool            `json:"onlyChanges,omitempty"`
	Fired       int             `json:"fired"`

	steps []pathStep
	// firstReplies holds what each object or URL first reported after the rule was added.
	firstReplies map[string]any
}

type propertyRules []*propertyRule

func init() {
	onControl("POST /property-rules", func(l *lab, _ *http.Request, rule propertyRule) (any, error) {
		if err := rule.prepare(); err != nil {
			return nil, err
		}
		rules := state[propertyRules](l)
		*rules = append(*rules, &rule)
		return nil, nil
	})
	onControl("GET /property-rules", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		return append(propertyRules{}, *state[propertyRules](l)...), nil
	})
	onControl("DELETE /property-rules", func(l *lab, _ *http.Request, _ struct{}) (any, error) {
		*state[propertyRules](l) = nil
		return nil, nil
	})
}

func (r *propertyRule) prepare() (err error) {
	if r.steps, err = parsePath(r.Path); err != nil {
		return err
	}
	r.firstReplies = map[string]any{}
	switch {
	case !slices.Contains([]string{ignoreProperty, blankProperty, rewriteProperty}, r.Kind):
		return fmt.Errorf("kind must be ignore, blank or rewrite, not %q", r.Kind)
	case (r.Kind == rewriteProperty) != (r.Value != nil):
		return errors.New("rewrite needs a value, and the other kinds take none")
	case r.Kind == rewriteProperty && r.steps[len(r.steps)-1].isFiltered():
		return errors.New("rewrite needs a path that ends with a property, not with a filter")
	case r.URL != "" && r.Method+r.Object != "", r.Method != "" && r.Object != "":
		return errors.New("give only one of object, method and url")
	}
	return nil
}

// reportedProperty returns a top-level property of a managed object as the rules report it.
func (l *lab) reportedProperty(object ref, name string, value reflect.Value) reflect.Value {
	for _, rule := range *state[propertyRules](l) {
		isChosen := rule.Object == "" || rule.Object == object.Value || rule.Object == l.nameOf(object)
		if rule.Method != "" || rule.URL != "" || !isChosen || rule.steps[0].name != name {
			continue
		}
		holder := map[string]any{}
		if value.IsValid() {
			holder[name] = value.Interface()
		}
		value = reflect.ValueOf(rule.apply(object.Value, holder).(map[string]any)[name])
	}
	return value
}

// reportedResponse returns a SOAP method's response as the rules report it.
func (l *lab) reportedResponse(method string, response any) any {
	for _, rule := range *state[propertyRules](l) {
		if rule.Method == method {
			response = rule.apply(method, response)
		}
	}
	return response
}

// serveWithPropertyRules lets the rules change the JSON with which serve answers. Call it without the lock.
func (l *lab) serveWithPropertyRules(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	var rules propertyRules
	l.read(func() {
		for _, rule := range *state[propertyRules](l) {
			if rule.URL != "" && strings.Contains(r.URL.RequestURI(), rule.URL) {
				rules = append(rules, rule)
			}
		}
	})
	if len(rules) == 0 {
		serve(w, r)
		return
	}
	recorded := httptest.NewRecorder()
	serve(recorded, r)
	body := recorded.Body.Bytes()
	var reply any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if recorded.Code == http.StatusOK && decoder.Decode(&reply) == nil {
		l.read(func() {
			for _, rule := range rules {
				if source := r.Method + r.URL.RequestURI(); rule.Path == wholeReply {
					reply = rule.apply(source, map[string]any{wholeReply: reply}).(map[string]any)[wholeReply]
				} else {
					reply = rule.apply(source, reply)
				}
			}
		})
		body, _ = json.Marshal(reply)
	}
	maps.Copy(w.Header(), recorded.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(recorded.Code)
	_, _ = w.Write(body)
}

// apply returns a copy of a reply from the source, with the rule's property changed.
func (r *propertyRule) apply(source string, reply any) any {
	if _, seen := r.firstReplies[source]; !seen {
		r.firstReplies[source] = deepCopy(reply)
	}
	reply = deepCopy(reply)
	r.descend(reflect.ValueOf(&reply).Elem(), reflect.ValueOf(r.firstReplies[source]), r.steps)
	return reply
}

// descend follows the steps through a reply, and through the first reply for as long as that has them.
func (r *propertyRule) descend(value, first reflect.Value, steps []pathStep) {
	step := steps[0]
	editConcrete(value, func(value reflect.Value) {
		if value.Kind() == reflect.Slice {
			r.descendEntries(value, first, pathStep{}, steps)
			return
		}
		firstMember := member(first, step.name)
		editMember(value, step.name, func(child reflect.Value) {
			switch {
			case len(steps) > 1 && step.isFiltered():
				editConcrete(child, func(list reflect.Value) { r.descendEntries(list, firstMember, step, steps[1:]) })
			case len(steps) > 1:
				r.descend(child, firstMember, steps[1:])
			case step.isFiltered():
				editConcrete(child, func(list reflect.Value) { r.replaceEntries(list, firstMember, step) })
			default:
				r.replace(child, firstMember, value.Kind() == reflect.Map)
			}
		})
	})
}

func (r *propertyRule) descendEntries(list, firstList reflect.Value, filter pathStep, steps []pathStep) {
	entries, _ := filter.partition(list)
	firstEntries, _ := filter.partition(firstList)
	for i, entry := range entries {
		var first reflect.Value
		if i < len(firstEntries) {
			first = firstEntries[i]
		}
		r.descend(entry, first, steps)
	}
}

// replaceEntries drops the entries that pass the filter. An ignore rule puts the first reply's in their place.
func (r *propertyRule) replaceEntries(list, firstList reflect.Value, filter pathStep) {
	entries, others := filter.partition(list)
	firstEntries, _ := filter.partition(firstList)
	if list.Kind() != reflect.Slice || r.waitsForChange() && slices.EqualFunc(entries, firstEntries, sameValue) {
		return
	}
	if r.Kind == ignoreProperty {
		others = append(others, firstEntries...)
	}
	list.Set(reflect.Append(reflect.MakeSlice(list.Type(), 0, len(others)), others...))
	detach(list)
	r.Fired++
}

func (r *propertyRule) waitsForChange() bool { return r.OnlyChanges || r.Kind == ignoreProperty }

// replace sets one property. A map's member has no declared type, so it keeps that of its value.
func (r *propertyRule) replace(value, first reflect.Value, inMap bool) {
	if r.waitsForChange() && sameValue(value, first) {
		return
	}
	r.Fired++
	current := concrete(value)
	switch {
	case r.Kind == rewriteProperty:
		wanted := value.Type()
		if value.Kind() == reflect.Interface && current.IsValid() {
			wanted = value.Elem().Type()
		}
		decoded := reflect.New(wanted)
		must(json.Unmarshal(r.Value, decoded.Interface()))
		value.Set(decoded.Elem())
	case r.Kind == ignoreProperty && first.IsValid():
		value.Set(first)
		detach(value)
	case r.Kind == blankProperty && inMap && current.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(current.Type(), 0, 0))
	case r.Kind == blankProperty && inMap && slices.Contains([]reflect.Kind{reflect.String, reflect.Bool}, current.Kind()):
		value.Set(reflect.Zero(current.Type()))
	default:
		value.SetZero()
	}
}

func sameValue(a, b reflect.Value) bool {
	a, b = concrete(a), concrete(b)
	if !a.IsValid() || !b.IsValid() {
		return a.IsValid() == b.IsValid()
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}
