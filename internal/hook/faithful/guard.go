package faithful

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A Guard keeps from rtk the content that it would get wrong. Where the hook
// can see that the files are plain, nothing more is needed. Elsewhere the shell
// first runs the original unseen, and runs the rewrite only if that printed
// nothing on stderr and nothing but printable UTF-8.
type Guard struct {
	// Find is a sed script that prints something for other output that rtk gets wrong.
	Find string
	// With is a flag that has the unseen run bring a fault to light.
	With string
	// Unless is an operator of test(1) that no operand may pass, such as -p for a
	// named pipe, which the unseen run would drain.
	Unless string
	// look reports whether an operand is plain. It is nil if only a run can tell.
	look func(path string) bool
}

// The most that the hook looks at itself, so that a call stays quick.
const (
	maxLookBytes = 64 << 10
	maxLookNames = 512
)

// plainIn reports whether the hook can see, from dir, that the guard is needless.
func (m *match) plainIn(dir string) bool {
	look, operands := m.row.Guard.look, m.operands
	if len(operands) == 0 {
		operands = []word{{text: "."}}
	}
	for _, operand := range operands {
		const longestPath = 50 // that rtk prints in full
		if look == nil || operand.expands || len(operand.text) > longestPath {
			return false
		}
		path := operand.text
		if !filepath.IsAbs(path) {
			path = dir + "/" + path // not cleaned: .. after a symlink means another folder
		}
		if !look(path) {
			return false
		}
	}
	return true
}

// hasTool reports whether PATH holds the row's program, and not busybox's lesser one.
func (m *match) hasTool(pathList string) bool {
	file, found := proc.LookPath(m.row.Command, pathList)
	target, _ := os.Readlink(file) // "" for a file that is no link
	return found && !shell.OneOf(filepath.Base(target), "busybox toybox")
}

func holdsText(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxLookBytes {
		return false
	}
	data, err := os.ReadFile(path)
	return err == nil && isText(string(data), "\t\n")
}

func hasPlainNames(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return err == nil && info.Mode().IsRegular() && isPlainName(info.Name())
	}
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	entries, err := dir.ReadDir(maxLookNames + 1)
	for _, entry := range entries {
		if !isPlainName(entry.Name()) || entry.Type()&fs.ModeDevice != 0 {
			return false
		}
	}
	return len(entries) <= maxLookNames && (err == nil || errors.Is(err, io.EOF))
}

func isPlainName(name string) bool {
	return isText(name, "") && name == strings.TrimSpace(name) && !strings.HasSuffix(name, ".")
}

// isText reports whether s is UTF-8 with no control character but those allowed.
func isText(s, allowed string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return unicode.IsControl(r) && !strings.ContainsRune(allowed, r)
	})
}

// condition spells the shell's test of a part. Any complaint fails it, even that
// there is no sed, and without the locale only ASCII counts as printable.
func (p *part) condition() string {
	var tests, run []string
	for i, m := range p.matches {
		c, guard := p.stages[i], m.row.Guard
		words := sources(c.words)
		if i == len(p.stages)-1 && guard.With != "" {
			words[0] += " " + guard.With
		}
		run = append(run, strings.Join(slices.Concat(c.assigns, words), " "))
		for _, operand := range m.operands {
			if guard != nil && guard.Unless != "" && !operand.isGlob() {
				tests = append(tests, "test ! "+guard.Unless+" "+operand.source)
			}
		}
	}
	find := strings.TrimSuffix(`/^[[:print:][:blank:]]*$/!=;`+p.row().Guard.Find, ";")
	run = append(run, "env LC_ALL=C.UTF-8 sed -nE "+shell.Quote(find))
	// A subshell, since Hermes's scanner tirith blocks a { } group in a substitution.
	tests = append(tests, `test -z "$( (`+strings.Join(run, " | ")+`) 2>&1 </dev/null)"`)
	return strings.Join(tests, " && ")
}
