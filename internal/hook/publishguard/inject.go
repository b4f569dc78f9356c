package publishguard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// These are copies of rtk-inject's default rtk version and of its flags that take a value,
// because the hook cannot import that command. Tests check that the copies match.
const (
	defaultRTKVersion = "0.50.0"
	injectOptions     = "--tag --expect-digest --platform --unsupported --env --label --rtk-version --rtk-file --rtk-sha256 " +
		"--rtk-checksums --rtk-url --ca-file --insecure-tls --plain-http --allow-private --stall-timeout --src-username --dst-username " +
		"--cache-dir --cache-max-size --timeout --config -j --jobs --shard --include --exclude --semver --latest " +
		"--hook --hook-file --tools --copy --cache-ref --format --provenance --images --variant --retire"
)

// inject records what a call of rtk-inject would push.
func (s *search) inject(c shell.Command) {
	o := shell.ParseOptions(c.Words[1:], injectOptions)
	action := o.Operand(0).Text
	if o.IsOn("--dry-run") || o.IsOn("-h --help") || action == "mirror" && o.IsOn("--check") {
		return
	}
	if shell.OneOf(action, "add mirror serve") || isComputed(action) {
		s.pushCache(s.setting(c, o, "--cache-ref", "RTK_INJECT_CACHE_REF"))
	}
	o.Operands = withoutBaseName(c.Words, o.Operands)
	var destinations []shell.Word
	for _, name := range o.Operands[min(len(o.Operands), max(1, min(2, len(o.Operands)-1))):] {
		if !isFile(name.Text) {
			destinations = append(destinations, name)
		}
	}
	switch {
	case action == "mirror" && o.Has("--config"):
		s.pushFromFile()
	case o.Has("--images"):
		s.pushBelow(destinations...)
	case action == "mirror", action == "remove" && len(o.Operands) > 2, isComputed(action) && len(o.Operands) > 2, action == "add" && len(o.Operands) > 3:
		s.push(destinations...)
	case action != "add" || len(destinations) == 0:
	case destinations[0].IsFixed() && s.mayBePublic(destinations[0]):
		s.injectAdd(c, o)
	default:
		s.push(destinations...)
	}
}

// pushCache records an attempt if --cache-ref names a public repository. The scan cache
// has no digest that the owner could approve beforehand.
func (s *search) pushCache(ref shell.Word) {
	first := len(s.found)
	s.push(ref)
	if len(s.found) > first && ref.IsFixed() {
		s.found[first].Refusal = refusalPublicCache
	}
}

// withoutBaseName removes the value of --base-name from the operands. That value is
// optional, so `rtk-inject add` takes the word after the flag as its value only if the
// word is not needed as SRC.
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
func (s *search) injectAdd(c shell.Command, o shell.Options) {
	src, dst := o.Operand(1), parseReference(o.Operands[len(o.Operands)-1].Text)
	a := Attempt{Kind: Image}
	if digest, bound := o.Last("--expect-digest"); bound && !digest.IsFixed() {
		a.Refusal = unresolved("the digest", digest)
	} else {
		a.Digest = digest.Text
	}
	if len(o.Operands) == 2 || dst.tag == "" {
		dst.tag = s.defaultTag(c, o, src)
	}
	if dst.tag == "" {
		a.Refusal = "the guard cannot tell which tag it would write; give DST a tag"
	}
	tags := []string{dst.tag}
	for _, list := range o.Values("--tag") {
		if tags = append(tags, strings.Split(list.Text, ",")...); !list.IsFixed() {
			a.Refusal = unresolved("the tag", list)
		}
	}
	for _, dst.tag = range tags {
		a.Destination = dst.String()
		s.add(a)
	}
}

// defaultTag returns the tag that `rtk-inject add` would give its result if the
// destination has none, or "" if that cannot be told from the command.
func (s *search) defaultTag(c shell.Command, o shell.Options, src shell.Word) string {
	version := s.setting(c, o, "--rtk-version", "RTK_INJECT_RTK_VERSION")
	variant, hasVariant := o.Last("--variant")
	if isFile(src.Text) || src.Text == "scratch" || !src.IsFixed() || !version.IsFixed() || hasVariant && !variant.IsFixed() {
		return ""
	}
	if strings.IndexAny(version.Text, "0123456789") == 1 {
		version.Text = strings.TrimPrefix(version.Text, "v")
	}
	tag := cmp.Or(parseReference(src.Text).tag, "latest")
	version.Text = cmp.Or(version.Text, defaultRTKVersion)
	if variant.Text == "" {
		return twintag.Of(tag, version.Text)
	}
	if strings.Contains(tag, twintag.Marker) {
		// The source may be an image that rtk-inject has already made. The new tag then
		// depends on that image's labels, which the guard cannot read.
		return ""
	}
	return twintag.Join(tag, variant.Text, version.Text)
}

// setting returns the value of one of rtk-inject's options. It tries the flag, and then
// the variable as set by this command, by an earlier command of the line, or in the
// hook's environment.
func (s *search) setting(c shell.Command, o shell.Options, flag, variable string) shell.Word {
	if value, given := o.Last(flag); given {
		return value
	}
	if value, given := assigned(shell.Command{Assigns: slices.Concat(s.variables, c.Assigns)}, variable); given {
		return value
	}
	if s.Getenv == nil {
		return shell.Word{Literal: true}
	}
	return shell.Word{Text: s.Getenv(variable), Literal: true}
}
