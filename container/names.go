package container

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// defaultDestination is src's own store or, for an archive, a file beside it.
func defaultDestination(src store.Ref, version string) (store.Ref, error) {
	if !src.Kind.IsArchive() || src.Location == store.Stdio {
		return src, nil
	}
	if strings.HasPrefix(src.Location, "/dev/") || strings.HasPrefix(src.Location, "/proc/") {
		return src, invalidf("%s has no place beside it; name a DST", src.Location)
	}
	dir, file := filepath.Split(src.Location)
	ext := oci.ArchiveExtension(file)
	stem := strings.TrimSuffix(file, ext)
	if oci.IsReadOnlyArchive(file) {
		ext = ".tar.gz"
	}
	dst := store.Ref{Kind: src.Kind, Location: dir + twintag.Of(stem, version) + ext}
	if dst.SameStore(src) {
		return dst, invalidf("the default DST is %s itself; name it as DST to change it in place", src.Location)
	}
	return dst, nil
}

// naming gives the twins of a selection their names in the destination.
type naming struct {
	src       *store.Selection
	dst       store.Ref // its Name is as much as the caller gave of one
	isDefault bool      // the caller named no destination
	tags      []string  // further tags
	version   string    // of rtk
}

// named is a base, and its twin's names.
type named struct {
	base  store.Selected
	names []string
}

// all returns the twins to make, each with all of its names.
func (n naming) all(ctx context.Context) ([]named, error) {
	twins, err := n.firstNames()
	if err != nil {
		return nil, err
	} else if len(n.tags) > 0 && len(twins) > 1 {
		return nil, n.src.Ambiguous("a further tag needs one image")
	}
	for i, twin := range twins {
		twins[i].names = n.withTags(twin.names[0])
		if err := n.check(twins[i]); err != nil {
			return nil, err
		}
		if n.dst.Kind != store.DockerArchive {
			continue
		}
		// A docker-archive knows only REPOSITORY:TAG, so a bare tag takes the base's repository.
		base, err := twin.base.Resolve(ctx)
		if err != nil {
			return nil, err
		}
		twins[i].base.Resolve = func(context.Context) (store.Image, error) { return base, nil }
		repository, _ := oci.SplitName(base.Name)
		for j, name := range twins[i].names {
			twins[i].names[j] = qualify(name, repository)
		}
	}
	return twins, nil
}

// firstNames gives each twin one name. A base and its earlier twin come to the
// same name; the base is then the one to patch.
func (n naming) firstNames() ([]named, error) {
	var twins []named
	position := map[string]int{}
	byTag := n.dst.Name == "" && n.selectsByTag()
	for _, base := range n.src.Images {
		name, err := n.twinName(base.Name)
		if err != nil {
			return nil, err
		} else if byTag {
			_, name = oci.SplitName(name)
		}
		switch i, taken := position[name]; {
		case !taken || name == "":
			position[name] = len(twins)
			twins = append(twins, named{base, []string{name}})
		case n.dst.Name != "":
			return nil, n.src.Ambiguous("DST names one image")
		case strings.HasPrefix(base.Name, twins[i].base.Name+twintag.Marker):
		case strings.HasPrefix(twins[i].base.Name, base.Name+twintag.Marker):
			twins[i].base = base
		default:
			return nil, n.src.Ambiguous(twins[i].base.Name + " and " + base.Name + " would both become " + name)
		}
	}
	return twins, nil
}

// selectsByTag reports whether names are to lose their repository. A
// docker-archive's do so in the OCI forms, if tags still tell the images apart.
func (n naming) selectsByTag() bool {
	if n.dst.Kind == store.Registry || n.dst.Kind == store.DockerArchive {
		return n.dst.Kind == store.Registry
	}
	tags := map[string]bool{}
	for _, image := range n.src.Images {
		_, tag := oci.SplitName(image.Name)
		tags[tag] = true
	}
	return n.src.Ref().Kind == store.DockerArchive && len(tags) == len(n.src.Images)
}

// twinName completes the destination's name from the base's.
func (n naming) twinName(base string) (string, error) {
	givenRepository, givenTag := oci.SplitName(n.dst.Name)
	if n.dst.Kind == store.DockerArchive && givenRepository == "" {
		givenRepository, givenTag = givenTag, "" // there a single word is a repository
	}
	if givenTag != "" || base+n.dst.Name == "" {
		return n.dst.Name, nil
	}
	repository, tag := oci.SplitName(base)
	tag, err := TwinTag(cmp.Or(tag, "latest"), n.version)
	if err != nil {
		return "", invalidf("%w; name a DST with a shorter tag", err)
	}
	return qualify(tag, cmp.Or(givenRepository, repository)), nil
}

// withTags returns first and then the further tags, each once.
func (n naming) withTags(first string) (names []string) {
	if first != "" || len(n.tags) == 0 {
		names = append(names, first)
	}
	repository, _ := oci.SplitName(first)
	for _, tag := range n.tags {
		if name := qualify(tag, repository); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// check refuses to move the base's own name unasked, and to leave a twin
// without a name where it could not be found again.
func (n naming) check(twin named) error {
	inPlace, base := n.dst.SameStore(n.src.Ref()), n.dst
	base.Name = twin.base.Name
	if inPlace && base.Name != "" && base.Name != n.dst.Name && slices.Contains(twin.names, base.Name) {
		return invalidf("that would change SRC itself; to do so, name %s as DST", base)
	}
	registryToArchive := n.src.Ref().Kind == store.Registry && n.dst.Kind.IsArchive()
	needsName := n.dst.Kind == store.Registry || registryToArchive || inPlace && n.isDefault
	if needsName && twin.names[0] == "" {
		return invalidf("SRC has no tag to add %s%s to; name a DST with a tag", twintag.Marker, n.version)
	}
	return nil
}

// qualify puts a repository, if there is one, before a bare tag.
func qualify(name, repository string) string {
	if own, _ := oci.SplitName(name); name != "" && own == "" && repository != "" {
		return repository + ":" + name
	}
	return name
}

// reference returns the form in which people name an image in a store.
func reference(in store.Ref, name string) string {
	if in.Location == store.Stdio {
		return cmp.Or(name, store.Stdio)
	}
	in.Name = name
	return in.String()
}

// TwinTag returns tag with "-rtk" and the version after it, in place of any
// earlier such suffix. It fails if that is too long for a tag.
func TwinTag(tag, version string) (string, error) {
	twin, suffix := twintag.Of(tag, version), twintag.Marker+version
	if len(twin) > oci.MaxTagLength {
		return "", fmt.Errorf("tag %q is too long: %s leaves room for %d characters, and it has %d",
			tag, suffix, oci.MaxTagLength-len(suffix), len(twin)-len(suffix))
	}
	return twin, nil
}
