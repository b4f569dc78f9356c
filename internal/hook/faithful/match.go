package faithful

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A match is a command, read by the row that it fits.
type match struct {
	row      *Row
	flags    []string // as the row spells them
	count    int      // 0 if there is none
	operands []word   // without the query
}

// find returns the row that a command fits, or says what keeps it out of the table.
func find(c command, piped bool) (*match, error) {
	program := c.words[0].text
	why := fmt.Errorf("no row for %s", program)
	for i := range Table {
		row := &Table[i]
		name, subcommand, _ := strings.Cut(row.Command, " ")
		if name != program || row.Piped != piped {
			continue
		}
		m := &match{row: row}
		args, ok := m.skipTo(subcommand, c.words[1:])
		if !ok {
			why = fmt.Errorf("no row for this use of %s", program)
			continue
		}
		if err := m.read(args); err != nil {
			return nil, fmt.Errorf("row %s %w", row.Name, err)
		}
		return m, nil
	}
	if piped {
		return nil, fmt.Errorf("no row for %s at the end of a pipe", program)
	}
	return nil, why
}

// skipTo returns the arguments after the subcommand, if it is the one wanted.
func (m *match) skipTo(subcommand string, args []word) (rest []word, ok bool) {
	if subcommand == "" {
		return args, true
	}
	for len(args) > 0 && args[0].isFlag() {
		var err error
		if args, err = m.readFlag(m.row.Global, args); err != nil {
			return nil, false
		}
	}
	if len(args) == 0 || args[0].text != subcommand {
		return nil, false
	}
	return args[1:], true
}

func (m *match) read(args []word) (err error) {
	for len(args) > 0 {
		switch {
		case !args[0].isFlag():
			m.operands, args = append(m.operands, args[0]), args[1:]
		case slices.Contains(m.flags, "--"):
			return errors.New("takes no operand that starts with -")
		default:
			if args, err = m.readFlag(m.row.Flags, args); err != nil {
				return err
			}
		}
	}
	if m.row.Query && !slices.Contains(m.flags, "-e=") {
		if len(m.operands) == 0 || m.operands[0].expands {
			return errors.New("needs a pattern that the shell does not expand")
		}
		m.operands = m.operands[1:]
	}
	return m.check()
}

func (m *match) check() error {
	row, n := m.row, len(m.operands)
	if slices.ContainsFunc(m.operands, word.isGlob) {
		n = Any
	}
	switch {
	case row.Needs != "" && !slices.ContainsFunc(m.flags, row.Needs.has):
		return errors.New("needs a count")
	case m.count < row.LeastCount:
		return fmt.Errorf("needs a count of %d or more", row.LeastCount)
	case n < row.Least:
		return errors.New("needs a file")
	case n > row.Most:
		return errors.New("does not take that many operands")
	case slices.ContainsFunc(m.operands, word.isDevice):
		return errors.New("takes nothing under /dev, /proc or /sys")
	}
	return nil
}

// readFlag takes the first of args, and the next if that is its value.
func (m *match) readFlag(known Flags, args []word) (rest []word, err error) {
	flag, rest := args[0].text, args[1:]
	for {
		name, value, joined := flag, "", false
		switch {
		case known.has(flag) && !strings.ContainsAny(flag, "=#"):
			m.flags = append(m.flags, flag)
			return rest, nil
		case isNumber(flag[1:]):
			name, value, joined = "-", flag[1:], true
		case strings.HasPrefix(flag, "--"):
			name, value, joined = strings.Cut(flag, "=")
		case len(flag) > 2 && known.has(flag[:2]) && isLetter(flag[2]): // a cluster, as in -rn
			if m.row.Last.has(flag[:2]) {
				return nil, fmt.Errorf("needs %s last in %s", flag[:2], args[0].text)
			}
			m.flags, flag = append(m.flags, flag[:2]), "-"+flag[2:]
			continue
		case len(flag) > 2:
			name, value, joined = flag[:2], flag[2:], true
		}
		if !joined && flag != "-" && len(rest) > 0 && !rest[0].expands {
			value, rest = rest[0].text, rest[1:]
		}
		if !m.takeValue(known, name, value) {
			return nil, fmt.Errorf("does not cover %s", args[0].text)
		}
		return rest, nil
	}
}

// takeValue refuses a value that starts with -, which rtk may take for its own flag.
func (m *match) takeValue(known Flags, name, value string) bool {
	switch {
	case known.has(name+"#") && isNumber(value) && m.count == 0:
		m.flags = append(m.flags, name+"#")
		m.count, _ = strconv.Atoi(value) // it is a number
	case known.has(name+"=") && value != "" && value[0] != '-':
		m.flags = append(m.flags, name+"=")
	default:
		return false
	}
	return true
}

// tested spells the words of the rewrite that the row was tested with.
func (m *match) tested(c command) []string {
	if m.row.Becomes == "" {
		return append([]string{"rtk"}, sources(c.words)...)
	}
	words := strings.Fields(m.row.Becomes)
	for i, w := range words {
		switch w {
		case "FILE":
			words[i] = m.operands[0].source
		case "COUNT":
			words[i] = strconv.Itoa(cmp.Or(m.count, 10))
		}
	}
	return words
}

func (f Flags) has(flag string) bool { return shell.OneOf(flag, string(f)) }

// isNumber accepts a count from 1 up that every program reads alike.
func isNumber(s string) bool {
	return s != "" && len(s) <= 6 && s[0] != '0' && strings.Trim(s, "0123456789") == ""
}

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
