package main

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// The paths of property rules, which lead through vSphere's data objects and decoded JSON alike.

// A pathStep is `name` or `name[field=value]`.
type pathStep struct{ name, field, value string }

var stepPattern = regexp.MustCompile(`^([^.\[\]]+)(?:\[([^=\]]+)=([^\]]*)\])?(?:\.|$)`)

// wholeReply is the path of a REST reply that is a bare list or scalar.
const wholeReply = "."

func parsePath(path string) (steps []pathStep, err error) {
	if path == wholeReply {
		return []pathStep{{name: wholeReply}}, nil
	}
	for rest := path; rest != "" || steps == nil; {
		found := stepPattern.FindStringSubmatch(rest)
		if found == nil {
			return nil, fmt.Errorf("path must be like config.hardware.device[key=2000].capacityInKB, not %q", path)
		}
		steps, rest = append(steps, pathStep{found[1], found[2], found[3]}), rest[len(found[0]):]
	}
	return steps, nil
}

func (s pathStep) isFiltered() bool { return s.field != "" }

func (s pathStep) accepts(entry reflect.Value) bool {
	if !s.isFiltered() {
		return true
	}
	if s.field == "@type" {
		return slices.ContainsFunc(layers(entry.Interface()), func(layer reflect.Value) bool { return layer.Type().Name() == s.value })
	}
	for name := range strings.SplitSeq(s.field, ".") {
		entry = member(entry, name)
	}
	if entry = concrete(entry); !entry.IsValid() {
		return false
	}
	if reference, ok := entry.Interface().(ref); ok {
		return reference.Value == s.value
	}
	return fmt.Sprint(entry.Interface()) == s.value
}

// partition splits a list by the step's filter. Anything but a list has no entries.
func (s pathStep) partition(list reflect.Value) (accepted, others []reflect.Value) {
	list = concrete(list)
	for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
		if entry := list.Index(i); s.accepts(entry) {
			accepted = append(accepted, entry)
		} else {
			others = append(others, entry)
		}
	}
	return accepted, others
}

// member returns a struct's field by its name in the API, or a map's value. It is invalid if there is none.
func member(holder reflect.Value, name string) reflect.Value {
	switch holder = concrete(holder); holder.Kind() {
	case reflect.Map:
		return holder.MapIndex(reflect.ValueOf(name))
	case reflect.Struct:
		if field, ok := wireFields(holder.Type())[name]; ok {
			return holder.FieldByIndex(field.index)
		}
	}
	return reflect.Value{}
}

// editMember lets edit assign to a member. A map's member is added or deleted as needed.
func editMember(holder reflect.Value, name string, edit func(reflect.Value)) {
	current := member(holder, name)
	if holder.Kind() != reflect.Map {
		if current.IsValid() {
			edit(current)
		}
		return
	}
	edited := reflect.New(holder.Type().Elem()).Elem()
	if current.IsValid() {
		edited.Set(current)
	}
	if edit(edited); edited.IsZero() {
		edited = reflect.Value{}
	}
	holder.SetMapIndex(reflect.ValueOf(name), edited)
}

// editConcrete lets edit assign to what lies behind pointers and interfaces, unless one of them is nil.
func editConcrete(value reflect.Value, edit func(reflect.Value)) {
	switch kind := value.Kind(); {
	case kind != reflect.Pointer && kind != reflect.Interface:
		edit(value)
	case value.IsNil():
	case kind == reflect.Pointer:
		editConcrete(value.Elem(), edit)
	default:
		inner := reflect.New(value.Elem().Type()).Elem()
		inner.Set(value.Elem())
		editConcrete(inner, edit)
		value.Set(inner)
	}
}
