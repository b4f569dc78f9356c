package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"
)

const variableAnnotation = "variable"

// withVariables lets each of the named flags be set by the environment variable
// RTK_INJECT_<FLAG>. Do not use it for a flag that deletes data or opens access, because a
// process can inherit a variable without the user noticing.
func withVariables(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		variable := "RTK_INJECT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		f := flags.Lookup(name)
		f.Annotations = map[string][]string{variableAnnotation: {variable}}
		f.Usage += " [$" + variable + "]"
	}
}

// readVariables sets each flag that is missing from the command line from its environment
// variable, if it has one.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed || f.Annotations[variableAnnotation] == nil {
			return
		}
		variable := f.Annotations[variableAnnotation][0]
		values := []string{os.Getenv(variable)}
		if _, isList := f.Value.(pflag.SliceValue); isList {
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
			if setErr := flags.Set(f.Name, value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, setErr))
			}
		}
	})
	return err
}

// onlyOnce makes it an error to give one of the named flags twice with different values.
// Otherwise the second value would silently replace the first.
func onlyOnce(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		f := flags.Lookup(name)
		f.Value = singleValue{f.Value}
	}
}

type singleValue struct{ pflag.Value }

func (v singleValue) Set(value string) error {
	if first := v.String(); first != "" && first != value {
		return fmt.Errorf("it takes one value, and already has %q", first)
	}
	return v.Value.Set(value)
}

// byteSize is a number of bytes, which is parsed and printed with a unit, as in 512MiB. It can
// be the value of a flag.
type byteSize int64

func (s byteSize) String() string { return units.BytesSize(float64(s)) }
func (*byteSize) Type() string    { return "size" }

func (s *byteSize) Set(value string) error {
	n, err := units.RAMInBytes(value)
	if err != nil {
		return errors.New("want a size such as 512MiB or 2GiB")
	}
	*s = byteSize(n)
	return nil
}
