package main

import (
	"bytes"
	"encoding/xml"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// deepCopy copies a vSphere data object, or decoded JSON.
func deepCopy[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem())
	return value
}

// detach replaces everything that v points to with a copy.
func detach(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			duplicate := reflect.New(v.Type().Elem())
			duplicate.Elem().Set(v.Elem())
			detach(duplicate.Elem())
			v.Set(duplicate)
		}
	case reflect.Interface:
		if !v.IsNil() {
			duplicate := reflect.New(v.Elem().Type()).Elem()
			duplicate.Set(v.Elem())
			detach(duplicate)
			v.Set(duplicate)
		}
	case reflect.Slice:
		if !v.IsNil() {
			duplicate := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			reflect.Copy(duplicate, v)
			for i := range v.Len() {
				detach(duplicate.Index(i))
			}
			v.Set(duplicate)
		}
	case reflect.Map:
		if !v.IsNil() {
			duplicate := reflect.MakeMapWithSize(v.Type(), v.Len())
			for key, value := range v.Seq2() {
				entry := reflect.New(value.Type()).Elem()
				entry.Set(value)
				detach(entry)
				duplicate.SetMapIndex(key, entry)
			}
			v.Set(duplicate)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				detach(field)
			}
		}
	}
}

// wireField is a struct field under its name in the API.
type wireField struct {
	index    []int
	optional bool
}

var wireFieldCache sync.Map

func wireFields(t reflect.Type) map[string]wireField {
	if cached, ok := wireFieldCache.Load(t); ok {
		return cached.(map[string]wireField)
	}
	fields := map[string]wireField{}
	for _, field := range reflect.VisibleFields(t) {
		// In a VirtualApp, the embedded ResourcePool hides its own field of that name.
		if field.Anonymous && field.Type.Kind() == reflect.Struct {
			if hidden, ok := field.Type.FieldByName(field.Name); ok {
				hidden.Index = append(slices.Clone(field.Index), hidden.Index...)
				field = hidden
			}
		}
		tag := field.Tag.Get("xml")
		if tag == "" {
			tag = field.Tag.Get("json")
		}
		if name, options, _ := strings.Cut(tag, ","); !field.Anonymous && name != "" && name != "self" {
			fields[name] = wireField{field.Index, strings.Contains(options, "omitempty")}
		}
	}
	wireFieldCache.Store(t, fields)
	return fields
}

// concrete follows pointers and interfaces. The result is invalid if one of them is nil.
func concrete(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// sent tells whether the request carried the field that pointer points at. Go's types cannot tell
// an empty string or a zero from an absent element, and vSphere can.
func (c *call) sent(pointer any) bool {
	if c.present == nil {
		c.present = map[any]bool{}
		decoder := xml.NewDecoder(bytes.NewReader(c.body))
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if start, ok := token.(xml.StartElement); ok && start.Name.Local == c.method {
				markPresent(decoder, reflect.ValueOf(c.request), c.present)
				break
			}
		}
	}
	return c.present[pointer]
}

func markPresent(decoder *xml.Decoder, v reflect.Value, present map[any]bool) {
	v = concrete(v)
	if v.Kind() != reflect.Struct || !v.CanAddr() {
		_ = decoder.Skip()
		return
	}
	seen := map[string]int{}
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch element := token.(type) {
		case xml.EndElement:
			return
		case xml.StartElement:
			var child reflect.Value
			name := element.Name.Local
			if field, ok := wireFields(v.Type())[name]; ok {
				child = v.FieldByIndex(field.index)
				present[child.Addr().Interface()] = true
				if child.Kind() == reflect.Slice && seen[name] < child.Len() {
					child = child.Index(seen[name])
				}
				seen[name]++
			}
			markPresent(decoder, child, present)
		}
	}
}

// merge writes into target what the request set in source, and leaves the rest.
// Source: API reference, VirtualMachineConfigSpec: unset properties stay unchanged.
func merge[T any](c *call, target, source *T) {
	c.mergeValue(reflect.ValueOf(target).Elem(), reflect.ValueOf(source).Elem())
}

func (c *call) mergeValue(target, source reflect.Value) {
	switch kind := source.Kind(); {
	case kind == reflect.Struct && source.Type() != timeType:
		for i := range source.NumField() {
			c.mergeValue(target.Field(i), source.Field(i))
		}
	case kind == reflect.Pointer || kind == reflect.Interface:
		from, into := concrete(source), concrete(target)
		if from.Kind() == reflect.Struct && into.CanSet() && from.Type() == into.Type() {
			c.mergeValue(into, from)
		} else if from.IsValid() {
			target.Set(source)
			detach(target)
		}
	case !source.IsZero() || source.CanAddr() && c.sent(source.Addr().Interface()):
		target.Set(source)
		detach(target)
	}
}
