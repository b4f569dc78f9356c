package artifact

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// A Selection picks lines. The zero Selection picks all.
type Selection struct {
	First, Last int // from 1, inclusive; 0 is open
	Pattern     *regexp.Regexp
}

// ParseRange reads N, A:B, A: or :B, with a colon, a hyphen or a comma.
func ParseRange(text string) (first, last int, err error) {
	from, to, isRange := strings.Cut(strings.NewReplacer("-", ":", ",", ":").Replace(text), ":")
	if !isRange {
		to = from
	}
	number := func(s string, open int) int {
		if s == "" {
			return open
		}
		n, _ := strconv.Atoi(s) // 0 is refused below
		return n
	}
	if first, last = number(from, 1), number(to, math.MaxInt); first < 1 || last < first || from+to == "" {
		return 0, 0, fmt.Errorf("%q is no range of lines; try 120:180, 120: or :50", text)
	}
	return first, last, nil
}

// Show writes the selected lines, and returns how many. Lines that a pattern
// picks start with their number.
func (e Entry) Show(w io.Writer, s Selection) (shown int, err error) {
	file, err := os.Open(e.Path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	in, out := bufio.NewReader(file), bufio.NewWriter(w)
	for n := 1; s.Last == 0 || n <= s.Last; n++ {
		line, err := in.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return shown, err
		}
		if line == "" {
			break
		}
		if n < s.First || s.Pattern != nil && !s.Pattern.MatchString(strings.TrimRight(line, "\r\n")) {
			continue
		}
		if shown++; s.Pattern != nil {
			line = fmt.Sprintf("%d:%s\n", n, strings.TrimSuffix(line, "\n"))
		}
		if _, err := out.WriteString(line); err != nil {
			return shown, err
		}
	}
	return shown, out.Flush()
}
