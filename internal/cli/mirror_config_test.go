package cli

import (
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// configured runs a config in which SRC and DST stand for the two hosts.
func (r *mirrorRig) configured(config string, args ...string) outcome {
	config = strings.NewReplacer("SRC", r.src.Host, "DST", r.dst.Host, "DIR", r.dir).Replace(config)
	return r.withRTK("mirror", append([]string{"--config", r.write("mirror.yaml", []byte(config))}, args...)...)
}

const oneEntry = "repositories:\n  - source: SRC/app\n    destination: DST/app\n"

func TestMirrorConfigMeansWhatItsAuthorMeant(t *testing.T) {
	t.Parallel()
	const config = "version: 1\n" + oneEntry + "    include: [3.10, 1e3, 010, null, no]\n    copy-base: No\n    latest: 08\n    env: {V: 3.10}\n"
	for name, saved := range map[string]string{
		"plain":   config,
		"Windows": "\ufeff" + strings.ReplaceAll(config, "\n", "\r\n"),
		"markers": "---\n" + config + "---\n# the end\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := newMirrorRig(t, "3.1", "3.10", "1e3", "1000", "010", "8", "null", "no", "false")
			r.configured(saved).ok()
			r.wantTags("3.10+", "1e3+", "010+", "null+", "no+")
			if env := r.dst.Get("app:3.10" + twinSuffix).Config().Config.Env; !slices.Contains(env, "V=3.10") {
				t.Errorf("the variables are %q", env)
			}
		})
	}
}

func TestMirrorConfigLaysEntriesOverDefaultsOverFlags(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2", "3")

	r.configured(`
defaults:
  source: SRC/app
  exclude: 1
repositories:
  - destination: DST/defaults
  - &own
    destination: DST/own
    exclude: [2, 3]
    label: from=entry
    copy-base: yes
  - <<: *own
    destination: DST/merged
    exclude: []
    copy-base: false
  - source: SRC/missing
    destination: DST/missing
  - source: oci:DIR/missing
    destination: DST/missing
`, "--exclude", "3", "--label", "from=flag").exits(1, "repository unknown", "no such folder").counts("7 0 0 0 2")

	for repository, want := range map[string]string{"defaults": "2+ 3+ flag", "own": "1 1+ entry", "merged": "1+ 2+ 3+ entry"} {
		tags := r.dst.Tags(repository)
		label := r.dst.Get(repository + ":" + tags[len(tags)-1]).Config().Config.Labels["from"]
		if got := strings.ReplaceAll(strings.Join(append(tags, label), " "), twinSuffix, "+"); got != want {
			t.Errorf("%s has %q, want %q", repository, got, want)
		}
	}
}

func TestMirrorConfigFaultsAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	const second = "  - source: SRC/other\n"
	for config, want := range map[string]string{
		"":                                         "line 1: the file is empty",
		"repositories: []":                         "line 1: want `repositories:`",
		"version: 2\n" + oneEntry:                  "line 1: this rtk-inject reads version 1",
		oneEntry + "default: {}":                   `line 4: unknown key "default"`,
		oneEntry + "defaults:\n  lastest: 1":       `line 5: unknown key "lastest"`,
		oneEntry + "    inclde: a":                 `line 4: unknown key "inclde"`,
		oneEntry + "    source: SRC/b":             "line 4: source is given twice",
		oneEntry + "    include:":                  "line 4: include has no value",
		oneEntry + "    include: {a: b}":           "line 4: include: bad pattern",
		oneEntry + "    include: *-slim":           "line 4: include: *-slim is not YAML; put",
		oneEntry + "    include: *.sig":            "line 4: include: *.sig is not YAML; put",
		oneEntry + "    include: [0-9]*":           "line 4: include: [0-9]* is not YAML; put",
		oneEntry + "    semver: >=3.10":            "line 4: semver: >=3.10 is not YAML; put",
		oneEntry + "    semver: !=3.10 <4":         "line 4: semver: put a value that starts with !",
		oneEntry + "    semver: newest":            "line 4: semver:",
		oneEntry + "    semver: [1, 2]":            "line 4: semver takes one value",
		oneEntry + "    latest: many":              "line 4: latest: want a whole number",
		oneEntry + "    prune: maybe":              "line 4: prune: want true or false",
		oneEntry + "    platform: amd64/":          "line 4: platform:",
		oneEntry + "    env: A":                    "line 4: env:",
		oneEntry + "\tlatest: 1":                   "line 4: not YAML: indent with spaces",
		oneEntry + "    latest: 1\n   prune: true": "line 5: not YAML: did not find expected",
		"version:\u00a01\n" + oneEntry:             "line 1: not YAML: a no-break space",
		oneEntry + "---\n" + oneEntry:              "line 4: a second document",
		oneEntry + "  - SRC/other":                 "line 4: want `key: value`",
		oneEntry + "  - &a {<<: *a}":               "line 4: a merge includes itself",
		oneEntry + second:                          "line 4: an entry needs both",
		oneEntry + second + "    destination: A":   "line 5: destination: invalid image name",

		oneEntry + "    exclude:\n      - a\n      - '/(/'":                                    "line 6: exclude: bad pattern",
		oneEntry + second + "    destination: docker://DST/app\n    prune: true":               "line 4: cannot prune",
		"repositories:\n- {source: SRC/a, destination: 'oci:DIR/x', prune: on}\n" + sameLayout: "line 2: cannot prune",
	} {
		r.configured(config).exits(2, "mirror.yaml: ", want)
	}
	r.configured(oneEntry+"    prune: true", "--shard", "0/2").exits(2, "line 2: a shard cannot prune", "--prune cannot go with --shard")
	r.wantNone(slices.Concat(r.src.Requests(), r.dst.Requests()), ".")
}

const sameLayout = "- {source: SRC/b, destination: DIR/./x/}"

func TestMirrorSourcesShareADestination(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "a", "both")
	r.src.Put("other:b", markedImage("b"))
	r.src.Put("other:both", markedImage("another"))
	config := oneEntry + "  - {source: SRC/other, destination: DST/app}\n  - {source: SRC/app, destination: DST/app, include: a}"

	r.configured(config).exits(1, "already writes both"+twinSuffix).counts("3 0 0 0 1")

	if uploads := kit.Matching(r.dst.Requests(), "^PUT .*"+markedImage("a").Manifest().Layers[0].Digest.Hex); len(uploads) != 1 {
		t.Errorf("the shared layer went up %d times", len(uploads))
	}
	r.configured(config).exits(1).counts("0 0 3 0 1")
	r.mirror().ok().counts("0 0 2 0 0")
}

func TestMirrorConfigNamesACacheOfScans(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	const config = "defaults: {cache-ref: 'DST/app:scans', same-tag: true, prune: true}\n" + oneEntry

	r.configured(config, "--check").exits(3)
	r.configured(config, "--dry-run").ok()
	r.wantTags()
	r.anew()
	r.configured(config).ok().counts("1 0 0 0 0 0")
	r.configured(config).ok().counts("0 0 1 0 0 0")

	r.wantTags("1", "scans")
	same(t, "writes of the cache", len(kit.Matching(r.dst.Requests(), "^PUT .*/scans")), 1)
	r.configured(oneEntry+"    cache-ref: oci:dir").exits(2, "line 4: cache-ref:")
}
