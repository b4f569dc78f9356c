package publishguard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// The hook links none of rtk-inject, so tests hold these and twinTag to it.
const (
	defaultRTKVersion = "0.50.0"
	injectOptions     = "--tag --expect-digest --platform --unsupported --env --label --rtk-version --rtk-file --rtk-sha256 " +
		"--rtk-checksums --rtk-url --ca-file --insecure-tls --plain-http --allow-private --stall-timeout --src-username --dst-username " +
		"--cache-dir --cache-max-size --timeout --config -j --jobs --shard --include --exclude --semver --latest " +
		"--hook --hook-file --tools --copy"
)

const digits = "0123456789"

func (s *search) inject(c shell.Command) {
	o := parse(c.Words[1:], injectOptions)
	if o.on("--dry-run") || o.on("-h --help") {
		return
	}
	o.operands = withoutBaseName(c.Words, o.operands)
	var destinations []shell.Word
	for _, name := range o.operands[min(len(o.operands), max(1, min(2, len(o.operands)-1))):] {
		if !isFile(name.Text) {
			destinations = append(destinations, name)
		}
	}
	switch action := o.operand(0).Text; {
	case action == "mirror" && o.has("--config"):
		s.pushFromFile()
	case action == "mirror", isComputed(action) && len(o.operands) > 2, action == "add" && len(o.operands) > 3:
		s.push(destinations...)
	case action != "add" || len(destinations) == 0:
	case known(destinations[0]) && s.mayBePublic(destinations[0]):
		s.injectAdd(c, o)
	default:
		s.push(destinations...)
	}
}

// withoutBaseName drops the optional value of --base-name, as `add` does: the
// word after it is one, unless it is needed as SRC.
func withoutBaseName(words, operands []shell.Word) []shell.Word {
	at := slices.IndexFunc(words[:len(words)-1], func(w shell.Word) bool { return w.Text == "--base-name" })
	for i := len(operands) - 1; at >= 0 && i > 0; i-- {
		if operands[i].Text == words[at+1].Text && (i > 1 || len(operands) > 3) {
			return slices.Delete(slices.Clone(operands), i, i+1)
		}
	}
	return operands
}

func isFile(name string) bool { return isLocal(name) || strings.IndexAny(name, "-./~") == 0 }

// injectAdd records each tag that `rtk-inject add` would write.
func (s *search) injectAdd(c shell.Command, o options) {
	src, dst := o.operand(1), parseReference(o.operands[len(o.operands)-1].Text)
	a := Attempt{Kind: Image}
	if digest, bound := o.last("--expect-digest"); bound && !known(digest) {
		a.Refusal = unresolved("the digest", digest)
	} else {
		a.Digest = digest.Text
	}
	if len(o.operands) == 2 || dst.tag == "" {
		version, given := o.last("--rtk-version")
		if !given {
			version, given = assigned(c, "RTK_INJECT_RTK_VERSION")
		}
		if isFile(src.Text) || !known(src) || given && !known(version) {
			a.Refusal, dst.tag = "the guard cannot tell which tag it would write; give DST a tag", ""
		} else {
			dst.tag = twinTag(cmp.Or(parseReference(src.Text).tag, "latest"), cmp.Or(version.Text, s.RTKVersion, defaultRTKVersion))
		}
	}
	tags := []string{dst.tag}
	for _, list := range o.all("--tag") {
		if tags = append(tags, strings.Split(list.Text, ",")...); !known(list) {
			a.Refusal = unresolved("the tag", list)
		}
	}
	for _, dst.tag = range tags {
		a.Destination = dst.String()
		s.add(a)
	}
}

// twinTag puts -rtk<version> after a tag, in place of an earlier one.
func twinTag(tag, version string) string {
	if strings.IndexAny(version, digits) == 1 {
		version = strings.TrimPrefix(version, "v")
	}
	suffix := "-rtk" + version
	if i := strings.LastIndex(tag, "-rtk"); i > 0 && !strings.HasSuffix(tag, suffix) {
		major, minor, _ := strings.Cut(tag[i+len("-rtk"):], ".")
		if major != "" && strings.Trim(major, digits) == "" && strings.IndexAny(minor, digits) == 0 {
			tag = tag[:i]
		}
	}
	return strings.TrimSuffix(tag, suffix) + suffix
}
