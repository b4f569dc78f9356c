// Package rawjson edits JSON objects and keeps all else in them: unknown
// members, their order and their spelling.
//
// go-containerregistry rebuilds configs and manifests from structs, and so
// loses every field that it does not know.
package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// Object is a JSON object. The zero Object is empty, as is a parsed null.
type Object struct {
	members []member
}

type member struct {
	key   string
	value json.RawMessage
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object) UnmarshalJSON(data []byte) error {
	o.members = nil
	dec := json.NewDecoder(bytes.NewReader(data))
	if start, err := dec.Token(); err != nil || start == nil {
		return err
	} else if start != json.Delim('{') {
		return errors.New("not a JSON object")
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		m := member{key: key.(string)} // the decoder allows no other key
		if err := dec.Decode(&m.value); err != nil {
			return err
		}
		o.members = append(o.members, m)
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (o Object) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for i, m := range o.members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, Encode(m.key)...), ':'), m.value...)
	}
	return append(out, '}'), nil
}

// Field returns the spelling under which a Go program, and so every container
// runtime, would find the struct field called name: case does not count.
func (o *Object) Field(name string) string {
	for _, m := range slices.Backward(o.members) {
		if strings.EqualFold(m.key, name) {
			return m.key
		}
	}
	return name
}

// Repeats reports whether the struct field called name is there twice. Go
// would merge the two, and other languages take one.
func (o *Object) Repeats(name string) bool {
	first := slices.IndexFunc(o.members, func(m member) bool { return strings.EqualFold(m.key, name) })
	return slices.ContainsFunc(o.members[first+1:], func(m member) bool { return strings.EqualFold(m.key, name) })
}

// Raw returns a member's value, or nil. Of a repeated key the last counts.
func (o *Object) Raw(key string) json.RawMessage {
	for _, m := range slices.Backward(o.members) {
		if m.key == key {
			return m.value
		}
	}
	return nil
}

// Set gives a member a value, in its place or else at the end.
func (o *Object) Set(key string, value any) {
	raw, found := Encode(value), false
	for i := range o.members {
		if o.members[i].key == key {
			o.members[i].value, found = raw, true
		}
	}
	if !found {
		o.members = append(o.members, member{key, raw})
	}
}

// Delete removes members.
func (o *Object) Delete(keys ...string) {
	o.DeleteFunc(func(key string) bool { return slices.Contains(keys, key) })
}

// DeleteFunc removes the members whose keys match.
func (o *Object) DeleteFunc(match func(key string) bool) {
	o.members = slices.DeleteFunc(o.members, func(m member) bool { return match(m.key) })
}

// Edit decodes the struct field called name, which may be missing, lets change
// alter it, and stores it again. The caller has already read the document
// into a typed view, so the field has the type T.
func Edit[T any](o *Object, name string, change func(*T)) {
	var value T
	key := o.Field(name)
	_ = json.Unmarshal(o.Raw(key), &value)
	change(&value)
	o.Set(key, value)
}

// Parse returns the object in data, which the caller has read before.
func Parse(data []byte) *Object {
	var o Object
	_ = json.Unmarshal(data, &o)
	return &o
}

// Encode returns compact JSON with <, > and & left alone. It panics on a value
// that JSON cannot hold, which only a programming error can produce.
func Encode(value any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
