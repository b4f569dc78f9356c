package cli

import "testing"

func TestServeIsClosedByDefault(t *testing.T) {
	t.Parallel()
	flags := newServe(&app{}).Flags()
	if got := flags.Lookup("listen").DefValue; got != "127.0.0.1:5000" {
		t.Errorf("it listens on %s", got)
	}
	for _, name := range []string{"listen", "upstream", "allow", "allow-anonymous", "allow-host", "htpasswd", "store", "store-max-age"} {
		if flags.Lookup(name).Annotations[variableAnnotation] != nil {
			t.Errorf("--%s has a variable", name)
		}
	}
}
