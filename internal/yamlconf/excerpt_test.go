package yamlconf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var padding = "\n" + strings.Repeat("# padding\n", minCached/8)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func FuzzExcerptMeansWhatTheFileDoes(f *testing.F) {
	f.Add("\ufeffA:\r\n  B: [1, ~, 'x']\r\nsecret: 1")
	f.Add("base: &x {b: \"é\\t\\x7f😀\", d: 1}\na: {<<: *x}\nc: {<<: *x, D: 2, d: null, '<<': 3}")
	f.Add("a: text\nc: |\n  two\n   lines\n")
	f.Add("a: {b: 1}\na: {B: 2}\nc: &c [*c]")
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		file, e := filepath.Join(dir, "config.yaml"), Excerpt{dir, []string{"a.b", "a.e", "c"}}
		write(t, file, text+padding)
		want, wantErr := Load(file)
		for _, pass := range []string{"cold", "warm"} {
			got, err := e.Load(file)
			if (err == nil) != (wantErr == nil) || got.Get("a").IsMap() != want.Get("a").IsMap() {
				t.Fatalf("%s: %v, want %v", pass, err, wantErr)
			}
			for _, path := range [][]string{{"a", "b"}, {"c"}, {"c", "d"}} {
				if got, want := got.Get(path...).appendAll(nil), want.Get(path...).appendAll(nil); string(got) != string(want) {
					t.Errorf("%s, %s: got %.200s, want %.200s", pass, path, got, want)
				}
			}
		}
	})
}

func TestExcerptFollowsEveryEdit(t *testing.T) {
	file, e := filepath.Join(t.TempDir(), "config.yaml"), Excerpt{t.TempDir(), []string{"a"}}
	for _, value := range []string{"1", "2", "1"} {
		write(t, file, "secret: hidden\na: "+value+padding)
		cold, _ := e.Load(file)
		warm, err := e.Load(file)
		if err != nil || cold.Get("a").String() != value || warm.Get("a").String() != value || warm.Get("secret").Exists() {
			t.Errorf("a is %s, then %s, want %s from an excerpt (%v)", cold.Get("a"), warm.Get("a"), value, err)
		}
	}
	write(t, file, "secret: [\na: 1"+padding)
	if _, err := e.Load(file); err == nil {
		t.Error("a fault outside the excerpt went unseen")
	}
}
