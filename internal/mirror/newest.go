package mirror

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// tagClass is what a tag's name appears to be. For --latest, every tag of a later
// class counts as newer than every tag of an earlier one.
type tagClass int

const (
	commitTag          tagClass = iota // 9f8e7d6, sha-9f8e7d6
	nameTag                            // latest, bookworm
	buildTag                           // build-10, or 4821 in a list that has 1.2.3
	dateTag                            // 20240329, 2024-03-29, noble-20241118.1
	prereleaseTag                      // 2.0.0-rc1, 3.14.0a3, nightly-5.0
	prefixedReleaseTag                 // version-4.0.11, go1.22
	releaseTag                         // 3.13, v8.9.0-ls101, 21.0.5_11-jdk, 8u432
)

// rankedTag is a tag, split into the parts that decide its rank.
type rankedTag struct {
	tag    string
	class  tagClass
	number string // 1.10.0 or 20240329
	stage  int    // orders the tags that have the same number; see stages
	suffix string // what follows the number
}

// stages ranks the words that mark a pre-release, from the earliest to the latest. All of them
// rank below the stages of a finished release, which follow.
var stages = map[string]int{
	"dev": 1, "develop": 1, "edge": 1, "snapshot": 1, "nightly": 1, "canary": 1, "next": 1, "unstable": 1, "experimental": 1,
	"alpha": 2, "a": 2, "ea": 2,
	"beta": 3, "b": 3,
	"m": 4, "pre": 4, "preview": 4, "prerelease": 4,
	"rc": 5, "cr": 5,
}

const (
	variantStage  = iota + 6 // 3.13-slim
	plainStage               // 3.13
	revisionStage            // 3.13-r2, 3.13_11, 3.13-ls101
)

var (
	commitShape = text.Pattern(`^(?:[A-Za-z][\w.]*-)*?g?([0-9a-f]{7,})(?:-.*)?$|^([0-9a-f]{6})$`)
	timeShape   = text.Pattern(`^[T_-]?[0-2]\d-?[0-5]\d-?[0-5]\dZ?`)
	// These two patterns split a tag into a prefix, a number and a suffix. The first is for a
	// number that starts the tag or follows a hyphen, and the second for one that follows
	// letters, as in go1.22 or r123.
	separateNumber = text.Pattern(`^(|.*?-)[vV]?(\d+(?:[.u]\d+)*)(.*)$`)
	attachedNumber = text.Pattern(`^([A-Za-z_.-]+)(\d+(?:\.\d+)+|\d+$|(?:19|20)\d\d+)(.*)$`)
	dateShape      = text.Pattern(`^(?:19|20)\d\d(?:` + month + day + `|-` + month + `-` + day + `|\.` + month + `\.` + day + `)`)
	revisionShape  = text.Pattern(`^(?:[-_.](?:r|p|ls|rev|patch|build)?\.?\d+|[a-z]|[-.]?(?:p|post)\d+)$`)
	// A single letter marks a pre-release only as in 3.14.0a3 or 6.0.0-M1. The b of 8u432-b06 is a build.
	letterStage   = text.Pattern(`^(?:([ab])|[-.](m))\d+(?:-|$)`)
	describeShape = text.Pattern(`^-\d+-g[0-9a-f]{7}`) // as `git describe` names a commit after a release
)

const month, day = `(?:0[1-9]|1[0-2])`, `(?:0[1-9]|[12]\d|3[01])`

// newest returns the N newest tags for --latest N, or all tags if no limit is set. It judges
// by their names, because reading each image's date would cost a download.
func (f Filter) newest(tags []string) []string {
	if f.latest == 0 || len(tags) <= f.latest {
		return tags
	}
	ranked := make([]rankedTag, len(tags))
	for i, tag := range tags {
		ranked[i] = f.rank(tag)
	}
	settleAmbiguous(ranked)
	slices.SortFunc(ranked, func(a, b rankedTag) int {
		return cmp.Or(cmp.Compare(a.class, b.class), CompareTags(a.number, b.number),
			cmp.Compare(a.stage, b.stage), CompareTags(a.suffix, b.suffix), CompareTags(a.tag, b.tag))
	})
	var kept []string
	for _, r := range ranked[len(ranked)-f.latest:] {
		kept = append(kept, r.tag)
	}
	return kept
}

// rank splits a tag into the parts by which --latest sorts it. It looks only at this tag, and
// settleAmbiguous later corrects the result from the other tags.
func (f Filter) rank(tag string) rankedTag {
	if m := commitShape().FindStringSubmatch(tag); m != nil && (strings.ContainsAny(m[1]+m[2], "abcdef") || strings.HasPrefix(tag, "sha-")) {
		// A commit hash says nothing about age, so such tags are sorted by the rest of their
		// text, as in 4ea91c0a-ls101 or main-4ea91c0-1733000000.
		return rankedTag{tag: tag, class: commitTag, suffix: strings.Replace(tag, m[1]+m[2], "", 1)}
	}
	parts := attachedNumber().FindStringSubmatch(tag)
	if separate := separateNumber().FindStringSubmatch(tag); parts == nil || separate != nil && len(separate[1]) <= len(parts[1]) {
		parts = separate
	}
	if parts == nil {
		return rankedTag{tag: tag, class: nameTag}
	}
	prefix, number, suffix := parts[1], strings.ReplaceAll(parts[2], "u", "."), parts[3]
	if date := dateShape().FindString(number + suffix); date != "" {
		digits := strings.NewReplacer("-", "", ".", "").Replace(date)
		rest := (number + suffix)[len(date):]
		clock := timeShape().FindString(rest)
		_, stage := stageOf("", strings.ToLower(rest[len(clock):]))
		return rankedTag{tag: tag, class: dateTag, number: digits + " " + clock, stage: stage, suffix: rest}
	}

	r := rankedTag{tag: tag, class: releaseTag, number: trimZeros(number), suffix: suffix}
	word, stage := stageOf(strings.ToLower(prefix), strings.ToLower(suffix))
	r.stage = stage
	switch {
	case prefix != "" && !strings.Contains(number, "."):
		r.class = buildTag
	case stage < variantStage && !f.asksForPrerelease(tag, word):
		r.class = prereleaseTag
	case prefix != "":
		r.class = prefixedReleaseTag
	}
	return r
}

// trimZeros removes each trailing ".0" from a version, so that 2.0.0 equals 2.0. It always
// leaves one dot, which distinguishes a version from a build number.
func trimZeros(number string) string {
	for strings.HasSuffix(number, ".0") && strings.Count(number, ".") > 1 {
		number = strings.TrimSuffix(number, ".0")
	}
	return number
}

// stageOf returns the stage of a release, such as beta or final, judging by the text before
// and after a tag's number. For a pre-release it also returns the word that marks it.
func stageOf(prefix, suffix string) (word string, stage int) {
	if m := letterStage().FindStringSubmatch(suffix); m != nil {
		return m[1] + m[2], stages[m[1]+m[2]]
	} else if describeShape().MatchString(suffix) {
		return "-g", stages["dev"]
	}
	for word := range strings.FieldsFuncSeq(prefix+"-"+suffix, func(c rune) bool { return c < 'a' || c > 'z' }) {
		// The letters "ea" mean early access only directly after the number, and not inside a
		// commit hash as in 1.2-4ea91c0.
		if stage := stages[word]; stage != 0 && len(word) > 1 && (word != "ea" || strings.HasPrefix(suffix, "-ea")) {
			return word, stage
		}
	}
	switch {
	case suffix == "":
		return "", plainStage
	case revisionShape().MatchString(suffix):
		return "", revisionStage
	}
	return "", variantStage
}

// asksForPrerelease reports whether the user has selected a pre-release on purpose:
// by a range that admits it, or by a pattern that spells out its marking word.
func (f Filter) asksForPrerelease(tag, word string) bool {
	if v := f.version(tag); f.versions != nil && v != nil && v.Prerelease() != "" {
		return true
	}
	return len(word) > 1 && f.spellsOut(tag, word)
}

// settleAmbiguous reclassifies the tags whose meaning depends on the other tags in the list.
// For example, 2024.10.15 is a version and not a date if the list also has 2024.9.3, and 4821
// is a build number if the list also has 1.2.3.
func settleAmbiguous(tags []rankedTag) {
	highestMajor, versionsByYear := -1, false
	for _, r := range tags {
		if major, _, dotted := strings.Cut(r.number, "."); dotted && r.class >= prefixedReleaseTag {
			n, _ := strconv.Atoi(major)
			highestMajor, versionsByYear = max(highestMajor, min(n, 1e6)), versionsByYear || 2000 <= n && n < 2100
		}
	}
	largestMajor := 999_999 // a longer number is a timestamp, or a commit that has no letter
	if highestMajor >= 0 {
		largestMajor = max(99, 2*highestMajor)
	}
	for i := range tags {
		r := &tags[i]
		switch parts := separateNumber().FindStringSubmatch(r.tag); {
		case r.class == dateTag && versionsByYear && parts != nil && parts[1] == "" && strings.Count(parts[2], ".") > 1:
			r.class, r.number, r.suffix = releaseTag, parts[2], parts[3]
			if _, r.stage = stageOf("", strings.ToLower(r.suffix)); r.stage < variantStage {
				r.class = prereleaseTag
			}
		case r.class >= prereleaseTag && !strings.Contains(r.number, "."):
			if n, err := strconv.Atoi(r.number); err != nil || n > largestMajor {
				r.class = buildTag
			} else {
				r.number += ".0"
			}
		}
	}
}

// CompareTags orders names as people do, with runs of digits compared as numbers:
// build-9 comes before build-10.
func CompareTags(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		n, m := leadingDigits(x), leadingDigits(y)
		order := cmp.Compare(x[0], y[0])
		if n == 0 || m == 0 {
			n, m = 1, 1
		} else {
			p, q := strings.TrimLeft(x[:n], "0"), strings.TrimLeft(y[:m], "0")
			order = cmp.Or(cmp.Compare(len(p), len(q)), strings.Compare(p, q))
		}
		if x, y = x[n:], y[m:]; order != 0 || (x == "") != (y == "") {
			return cmp.Or(order, cmp.Compare(len(x), len(y)))
		}
	}
	return strings.Compare(a, b)
}

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
