package mirror_test

import (
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// configured runs a config in which SRC and DST stand for the two hosts.
func configured(r *clitest.MirrorRig, config string, args ...string) clitest.Outcome {
	config = strings.NewReplacer("SRC", r.Src.Host, "DST", r.Dst.Host, "DIR", r.Dir).Replace(config)
	return r.WithRTK("mirror", append([]string{"--config", r.Write("mirror.yaml", []byte(config))}, args...)...)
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
			r := clitest.NewMirrorRig(t, "3.1", "3.10", "1e3", "1000", "010", "8", "null", "no", "false")
			configured(r, saved).OK()
			r.WantTags("3.10+", "1e3+", "010+", "null+", "no+")
			if env := r.Dst.Get("app:3.10" + clitest.TwinSuffix).Config().Config.Env; !slices.Contains(env, "V=3.10") {
				t.Errorf("the variables are %q", env)
			}
		})
	}
}

func TestMirrorConfigLaysEntriesOverDefaultsOverFlags(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2", "3")

	configured(r, `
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
`, "--exclude", "3", "--label", "from=flag").Exits(1, "repository unknown", "no such file or folder").Counts("7 0 0 0 2")

	for repository, want := range map[string]string{"defaults": "2+ 3+ flag", "own": "1 1+ entry", "merged": "1+ 2+ 3+ entry"} {
		tags := r.Dst.Tags(repository)
		label := r.Dst.Get(repository + ":" + tags[len(tags)-1]).Config().Config.Labels["from"]
		if got := strings.ReplaceAll(strings.Join(append(tags, label), " "), clitest.TwinSuffix, "+"); got != want {
			t.Errorf("%s has %q, want %q", repository, got, want)
		}
	}
}

func TestMirrorConfigFaultsAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	const second = "  - source: SRC/other\n"
	for config, want := range map[string]string{
		"":                                                "line 1: the file is empty",
		"repositories: []":                                "line 1: want `repositories:`",
		"version: 2\n" + oneEntry:                         "line 1: this rtk-inject reads version 1",
		oneEntry + "default: {}":                          `line 4: unknown key "default"`,
		oneEntry + "defaults:\n  lastest: 1":              `line 5: unknown key "lastest"`,
		oneEntry + "    inclde: a":                        `line 4: unknown key "inclde"`,
		oneEntry + "    source: SRC/b":                    "line 4: source is given twice",
		oneEntry + "    include:":                         "line 4: include has no value",
		oneEntry + "    include: {a: b}":                  "line 4: include: bad pattern",
		oneEntry + "    include: *-slim":                  "line 4: include: *-slim is not YAML; put",
		oneEntry + "    include: *.sig":                   "line 4: include: *.sig is not YAML; put",
		oneEntry + "    include: [0-9]*":                  "line 4: include: [0-9]* is not YAML; put",
		oneEntry + "    semver: >=3.10":                   "line 4: semver: >=3.10 is not YAML; put",
		oneEntry + "    semver: !=3.10 <4":                "line 4: semver: put a value that starts with !",
		oneEntry + "    semver: newest":                   "line 4: semver:",
		oneEntry + "    semver: [1, 2]":                   "line 4: semver takes one value",
		oneEntry + "    latest: many":                     "line 4: latest: want a whole number",
		oneEntry + "    prune: maybe":                     "line 4: prune: want true or false",
		oneEntry + "    platform: amd64/":                 "line 4: platform:",
		oneEntry + "    env:\n      PASSWORD: *secret":    "line 5: this line is not YAML",
		oneEntry + "    env: {A: 'b', PASSWORD: *secret}": "line 4: this line is not YAML",
		oneEntry + strings.Repeat("    a: b\n", 1000):     "line 2: there are 1002 keys here, over the limit",
		oneEntry + "    env: A":                           "line 4: env:",
		oneEntry + "\tlatest: 1":                          "line 4: not YAML: indent with spaces",
		oneEntry + "    latest: 1\n   prune: true":        "line 5: not YAML: did not find expected",
		"version:\u00a01\n" + oneEntry:                    "line 1: not YAML: a no-break space",
		oneEntry + "---\n" + oneEntry:                     "line 4: a second document",
		oneEntry + "  - SRC/other":                        "line 4: want `key: value`",
		oneEntry + "  - &a {<<: *a}":                      "line 4: a merge includes itself",
		oneEntry + second:                                 "line 4: an entry needs both",
		oneEntry + second + "    destination: A":          "line 5: destination: invalid image name",

		oneEntry + "    exclude:\n      - a\n      - '/(/'":                                    "line 6: exclude: bad pattern",
		oneEntry + second + "    destination: docker://DST/app\n    prune: true":               "line 4: cannot prune",
		"repositories:\n- {source: SRC/a, destination: 'oci:DIR/x', prune: on}\n" + sameLayout: "line 2: cannot prune",
	} {
		configured(r, config).Exits(2, "mirror.yaml: ", want)
	}
	configured(r, oneEntry+"    prune: true", "--shard", "0/2").Exits(2, "line 2: a shard cannot prune", "--prune cannot be combined with --shard")
	r.WantNone(slices.Concat(r.Src.Requests(), r.Dst.Requests()), ".")
}

const sameLayout = "- {source: SRC/b, destination: DIR/./x/}"

func TestMirrorSourcesShareADestination(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "a", "both")
	r.Src.Put("other:b", clitest.MarkedImage("b"))
	r.Src.Put("other:both", clitest.MarkedImage("another"))
	config := oneEntry + "  - {source: SRC/other, destination: DST/app}\n  - {source: SRC/app, destination: DST/app, include: a}"

	configured(r, config).Exits(1, "already writes both"+clitest.TwinSuffix).Counts("3 0 0 0 1")

	if uploads := kit.Matching(r.Dst.Requests(), "^PUT .*"+clitest.MarkedImage("a").Manifest().Layers[0].Digest.Hex); len(uploads) != 1 {
		t.Errorf("the shared layer went up %d times", len(uploads))
	}
	configured(r, config).Exits(1).Counts("0 0 3 0 1")
	r.Mirror().OK().Counts("0 0 2 0 0")
}

func TestMirrorConfigNamesACacheOfScans(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	const config = "defaults: {cache-ref: 'DST/app:scans', same-tag: true, prune: true}\n" + oneEntry

	configured(r, config, "--check").Exits(3)
	configured(r, config, "--dry-run").OK()
	r.WantTags()
	r.Anew()
	configured(r, config).OK().Counts("1 0 0 0 0 0")
	configured(r, config).OK().Counts("0 0 1 0 0 0")

	r.WantTags("1", "scans")
	clitest.Same(t, "writes of the cache", len(kit.Matching(r.Dst.Requests(), "^PUT .*/scans")), 1)
	configured(r, oneEntry+"    cache-ref: oci:dir").Exits(2, "line 4: cache-ref:")
}

func TestMirrorConfigPrintsNoSecret(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	for line, want := range map[string]string{
		"env: {PW:hunter2}":                    "a key has no value",
		"env: {PW: a,hunter2}":                 "quote a value that contains a comma",
		"env: {PW=hunter2}":                    "a key contains =",
		"env:\n      PW: &hunter2":             "starts with &",
		"env:\n      PW: !hunter2":             "starts with !",
		"env: {PW: *hunter2}":                  "starts with *",
		"env: {PW: hunter2, PW: hunter2}":      "each key once",
		"PW=hunter2: x":                        `unknown key "PW"`,
		"password: hunter2":                    `unknown key "password"`,
		"cache-ref: https://ci:hunter2@DST/ab": "cannot hold a login",
	} {
		if out := configured(r, oneEntry+"    "+line).Exits(2, want); strings.Contains(out.Stdout+out.Stderr, "hunter2") {
			t.Errorf("%s: the secret is printed: %s", line, out.Stderr)
		}
	}
	configured(r, oneEntry+"    label: {a: ''}\n    env:\n      EMPTY:").OK()
}

func TestMirrorConfigVouchesForEachEntrysRTK(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	at := slices.Index(r.RTK, "--rtk-sha256")
	digest := r.RTK[at+1]
	entry := func(sha256 string) string { return oneEntry + "    rtk-version: 0.1.0\n    rtk-sha256: " + sha256 }

	configured(r, entry("abc")).Exits(2, "line 5: rtk-sha256:")
	configured(r, entry(strings.Repeat("0", 64))).Exits(3)
	r.WantTags()

	r.RTK = slices.Delete(slices.Clone(r.RTK), at, at+2)
	configured(r, entry("["+digest+"]")).OK()
	r.WantTags("1-rtk0.1.0")
}

func TestAnEntryWaitsForTheOneThatWritesItsSource(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	const config = `
defaults: {copy-twins: true}
repositories:
  - {source: SRC/app, destination: DST/staging}
  - {source: DST/staging, destination: "oci:DIR/carried"}
  - {source: "oci:DIR/carried", destination: DST/app}
`
	configured(r, config).OK().Counts("3 0 0 0 0")
	r.Src.Put("app:2", clitest.MarkedImage("2"))
	configured(r, config, "--jobs", "1").OK().Counts("3 0 3 0 0")

	r.WantTags("1+", "2+")
}
