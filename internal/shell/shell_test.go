package shell

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func describe(s *Script) string {
	var commands []string
	for _, c := range s.Commands {
		var parts []string
		for _, a := range c.Assigns {
			parts = append(parts, a.Name+"="+a.Value.Text)
		}
		for _, w := range c.Wrappers {
			parts = append(parts, "<"+w.Name+">")
		}
		if parts = append(parts, Texts(c.Words)...); c.Opaque {
			parts = append(parts, "(opaque)")
		}
		commands = append(commands, strings.Join(parts, "|"))
	}
	return strings.Join(commands, "; ")
}

func TestCommands(t *testing.T) {
	for text, want := range map[string]string{
		`a\ b 'c d' "e\"\f $g"`:                       `a b|c d|e"\f $g`,
		`A=1 env -u X B=2 nice -n5 timeout -k 1 5s x`: `A=1|B=2|<env>|<nice>|<timeout>|x`,
		`sudo -Eu me -- stdbuf -oL x -u`:              `<sudo>|<stdbuf>|x|-u`,
		`rtk -v proxy git push`:                       `<rtk>|git|push`,
		`command -v x`:                                `command|-v|x`,
		`env`:                                         `env`,
		`a $(b) && (c) | d <(e)`:                      `a|$(b); b; c; d|<(e); e`,
		`bash -lc 'a; sh -c b' zero`:                  `bash|-lc|a; sh -c b|zero; a; sh|-c|b; b`,
		`bash script -c`:                              `bash|script|-c`,
		`sh -c "$x"`:                                  `sh|-c|$x|(opaque)`,
		`$'\x67it' push`:                              `\x67it|push|(opaque)`,
		`export A=1 "B=2"`:                            `A=1|B=2|export|B=2`,
		strings.Repeat("nice ", 9) + "x":              strings.Repeat("<nice>|", 8) + "nice|x|(opaque)",
	} {
		script, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(script); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("A=1 env -S x timeout 5 sh -o -c 'a `b`' <<E\n${c}\nE")
	f.Fuzz(func(t *testing.T, text string) {
		if script, err := Parse(text); err == nil {
			describe(script)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r") || strings.Contains(text, "\\\n") {
			return
		}
		script, err := Parse(Join("echo", text))
		if err != nil || !script.Simple() || script.Commands[0].Words[1] != (Word{text, true}) {
			t.Errorf("quoting %q: %+v, %v", text, script, err)
		}
	})
}
