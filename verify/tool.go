package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Tool is an executable other than rtk, pinned by SHA-256.
type Tool struct {
	Name    string // of the executable
	Version string // may be empty
	Builds  []ToolBuild
}

// ToolBuild is a tool's file for one architecture of Linux.
type ToolBuild struct {
	Arch   string // as in an OCI platform
	From   string // an http, https or file URL, or a path
	SHA256 string // of the file at From
	Member string // the executable's path in a tar or zip; empty for a bare one
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,99}$`)

// Validate reports what is wrong with the tool's description. It reads nothing.
func (t Tool) Validate() error {
	switch {
	case !toolName.MatchString(t.Name):
		return fmt.Errorf("%.110q cannot be the name of a command; use letters, digits, '.', '_', '+' and '-'", t.Name)
	case len(t.Builds) == 0:
		return fmt.Errorf("%s has no builds", t.Name)
	}
	for i, b := range t.Builds {
		if err := b.Validate(); err != nil {
			return fmt.Errorf("%s for %s: %w", t.Name, b.Arch, err)
		}
		if slices.ContainsFunc(t.Builds[:i], func(other ToolBuild) bool { return other.Arch == b.Arch }) {
			return fmt.Errorf("%s has two builds for %s", t.Name, b.Arch)
		}
	}
	return nil
}

// Validate reports what is wrong with the build's description.
func (b ToolBuild) Validate() error {
	_, pinned := parseSHA256(b.SHA256)
	_, local := localPath(b.From)
	switch {
	case b.From == "":
		return errors.New("from is missing; give a URL or a path")
	case b.SHA256 == "":
		return errors.New("sha256 is missing, and nothing is added without it")
	case !pinned:
		return fmt.Errorf("%.80q is not a SHA-256 digest, which is 64 hex digits", b.SHA256)
	case local:
		return nil
	}
	if u, err := url.Parse(b.From); err != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		return fmt.Errorf("%s is neither an http or https URL nor a path", redact(b.From))
	}
	return nil
}

// URL returns From without its login and query, or nothing for a local file.
func (b ToolBuild) URL() string {
	if _, local := localPath(b.From); local {
		return ""
	}
	return redact(b.From)
}

// Tool returns a Release of the tool, which shares this one's client and cache.
// Its Binary is verified as rtk's is, and nothing is read until that is asked for.
// Equal tools get the same Release, so that each file is read once.
func (r *Release) Tool(t Tool) (*Release, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	opts := Options{Version: t.Version, CacheDir: r.opts.CacheDir, Client: r.opts.Client, Progress: r.opts.Progress}
	tool := &Release{tool: t.Name, opts: opts}
	for _, b := range t.Builds {
		sum, _ := parseSHA256(b.SHA256)
		tool.builds = append(tool.builds, build{arch: b.Arch, asset: t.Name, from: b.From, member: b.Member, accept: []digest.Digest{sum}})
	}
	shared, _ := r.tools.LoadOrStore(fmt.Sprintf("%q", t), tool)
	return shared.(*Release), nil
}

func (r *Release) loadTool(ctx context.Context, b build) (*Binary, error) {
	bin := &Binary{name: r.tool, version: r.Version(), origin: Origin{ToolBuild{From: b.from}.URL(), b.accept[0]}}
	file, err := r.toolFile(ctx, b)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	if bin.content, err = extract(ctx, file, b.member); err == nil {
		bin.elf, err = bin.content.readELF()
	}
	if err == nil && bin.elf.Arch != b.arch {
		err = fmt.Errorf("it is a build for %s, not %s", bin.elf.Arch, b.arch)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", r, redact(b.from), err)
	}
	return bin, nil
}

// toolFile reads or downloads a tool's file, and verifies it. A local file bypasses
// the cache, so that a change to it is noticed.
func (r *Release) toolFile(ctx context.Context, b build) (content, error) {
	path, local := localPath(b.from)
	if !local {
		return r.archive(ctx, b)
	}
	file, err := r.copier().readFile(path)
	if _, named := errors.AsType[*fs.PathError](err); named {
		return content{}, err
	} else if err != nil {
		return content{}, fmt.Errorf("%s: %w", path, err)
	}
	if file.digest != b.accept[0] {
		return content{}, mismatch(path, ErrChecksum, file.digest, b.accept, "fetch the file again, or correct the digest")
	}
	return file, nil
}

// localPath returns the file that location names, unless it is a remote URL.
func localPath(location string) (path string, ok bool) {
	path, ok = strings.CutPrefix(location, "file://")
	return path, ok || !strings.Contains(location, "://")
}

// redact returns a URL for messages and records: without its login, and
// without its query, which may be a signature.
func redact(location string) string {
	if _, local := localPath(location); local {
		return location
	}
	u, err := url.Parse(location)
	if err != nil { // special characters in a password can cause this, so strip the URL by hand
		scheme, rest, _ := strings.Cut(location, "://")
		rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
		return scheme + "://" + rest
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}
