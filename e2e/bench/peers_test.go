//go:build e2e && bench

// Package bench times the built commands beside their peers. See
// docs/reference/tested.md; `make bench` runs it.
package bench

import (
	"os"
	"testing"
)

// rows are in the order of the tables. ROWS selects them by name.
var rows = []struct {
	name string
	run  func(*world)
}{
	{"cacheref", (*world).newTopLayer},
	{"unseen", (*world).neverSeen},
	{"tiny", (*world).tinyLayers},
	{"verify", (*world).verifiedCopy},
	{"large", (*world).largeCopy},
	{"fleet", (*world).fleet},

	{"capped", (*world).cappedConnections},

	{"push", (*world).firstPush},
	{"cold", (*world).emptyCache},
	{"rerun", (*world).rerun},
	{"copy", (*world).largeFastCopy},
	{"mirror", (*world).firstMirror},
	{"remirror", (*world).repeatedMirror},

	{"archive", (*world).archive},
	{"memory", (*world).memory},
	{"hook", (*world).hook},
	{"fold", (*world).fold},
}

func BenchmarkPeers(b *testing.B) {
	w := newWorld(b)
	if os.Getenv("HOOK_ONLY") == "" { // run.sh sets it when ROWS names only the hook's rows
		w.startRegistries(b)
	}
	for _, row := range rows {
		b.Run(row.name, func(b *testing.B) {
			w.T = b // so that a failure ends this row alone
			row.run(w)
		})
	}
	w.T = b
	w.printTargets()
	if file := os.Getenv("CHART"); file != "" {
		w.must(os.WriteFile(file, chart(w.charted), 0o644))
	}
}
