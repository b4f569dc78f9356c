package mirror

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/internal/yamlconf/strict"
)

// Setting is one value of one key in a config file. Each key is named after a
// flag, and a Setting has the effect of that flag on a command line.
type Setting struct {
	Key   string
	Line  int
	value string // empty only for an empty list
}

// Settings returns the entry's values, and the defaults that it does not replace,
// in the order of the flags. Every error is a *strict.Error.
func (e Entry) Settings(flags *pflag.FlagSet) ([]Setting, error) {
	var keys []string
	flags.VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
	given := map[string]member{}
	for _, m := range slices.Concat(e.defaults, e.own) {
		if flags.Lookup(m.key) == nil {
			name, _, _ := strings.Cut(m.key, "=") // a misplaced variable may have a secret value
			return nil, strict.ErrorAt(m.line, "unknown key %.60q; the keys here are %s", name, strings.Join(keys, ", "))
		}
		given[m.key] = m
	}
	var all []Setting
	for _, key := range keys {
		m, ok := given[key]
		if !ok {
			continue
		}
		settings, err := m.settings()
		switch _, isList := flags.Lookup(key).Value.(pflag.SliceValue); {
		case err != nil:
			return nil, err
		case !isList && len(settings) != 1:
			return nil, strict.ErrorAt(m.value.Line, "%s takes one value", key)
		case len(settings) == 0:
			settings = []Setting{{Key: key, Line: m.value.Line}}
		}
		all = append(all, settings...)
	}
	return all, nil
}

var yamlBooleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// Apply sets the flag. Booleans and numbers are read as people write them in YAML.
// As on a command line, the first value of a list replaces the flag's default.
func (s Setting) Apply(flags *pflag.FlagSet) error {
	flag, value := flags.Lookup(s.Key), s.value
	list, isList := flag.Value.(pflag.SliceValue)
	on, isBoolean := yamlBooleans[strings.ToLower(value)]
	switch {
	case isList && value == "":
		return list.Replace(nil)
	case flag.Value.Type() == "bool":
		if !isBoolean {
			return fmt.Errorf("want true or false, not %.60q", value)
		}
		value = strconv.FormatBool(on)
	case flag.Value.Type() == "int":
		n, err := strconv.Atoi(value) // pflag would read 010 as octal
		if err != nil {
			return fmt.Errorf("want a whole number, not %.60q", value)
		}
		value = strconv.Itoa(n)
	case flag.NoOptDefVal != "" && isBoolean: // true stands for the bare flag, as in `base-name: true`
		value = ""
		if on {
			value = flag.NoOptDefVal
		}
	}
	return flag.Value.Set(value)
}
