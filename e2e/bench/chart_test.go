//go:build e2e && bench

package bench

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws each row's times as bars, scaled to the row's slowest.
func chart(rows []outcome) []byte {
	const labels, bars, line = 190, 440, 20
	var body strings.Builder
	y := 14
	for _, row := range rows {
		slowest := slices.MaxFunc(row.medians, func(a, b sample) int { return cmp.Compare(a.wall, b.wall) }).wall
		y += line
		fmt.Fprintf(&body, "<text x=\"12\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y-6, html.EscapeString(row.title))
		for _, s := range row.medians {
			width, colour := max(2, int(bars*s.wall/slowest)), "#b4bcc6"
			if strings.HasPrefix(s.name, ours) {
				colour = "#1f6feb"
			}
			fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>", labels-8, y+12, html.EscapeString(s.name))
			fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"15\" fill=\"%s\"/>", labels, y, width, colour)
			fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\">%s</text>\n", labels+width+6, y+12, seconds(s.wall))
			y += line
		}
		y += 8
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`, y, &body)
}
