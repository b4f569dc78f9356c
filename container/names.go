package container

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// defaultDestination returns the source's own store. For an archive, it returns a
// file beside that archive.
func defaultDestination(src store.Ref, variant, version string) (store.Ref, error) {
	if !src.Kind.IsArchive() || src.Location == store.Stdio {
		return src, nil
	}
	if strings.HasPrefix(src.Location, "/dev/") || strings.HasPrefix(src.Location, "/proc/") {
		return src, invalidf("no file can be written beside %s; name a DST", src.Location)
	}
	dir, file := filepath.Split(src.Location)
	ext := oci.ArchiveExtension(file)
	stem := strings.TrimSuffix(file, ext)
	if oci.IsReadOnlyArchive(file) {
		ext = ".tar.gz"
	}
	if base, earlier := twintag.Split(stem, version); earlier != "" {
		stem = strings.TrimSuffix(base, "-"+variant)
	}
	dst := store.Ref{Kind: src.Kind, Location: dir + twintag.Join(stem, variant, version) + ext}
	if dst.SameStore(src) {
		return dst, invalidf("the default DST is %s itself; name it as DST to change it in place", src.Location)
	}
	return dst, nil
}

// naming works out the destination names for the twins of the selected source images.
type naming struct {
	src       *store.Selection
	pool      *Pool
	dst       store.Ref // its Name is empty, a repository, a tag, or both, as the caller gave it
	isDefault bool      // the caller named no destination
	tags      []string  // further tags
	version   string    // the version of rtk
	variant   string    // if empty, a source that is a twin keeps its own
}

// named is a source image, with the names that its twin is to get.
type named struct {
	base  store.Selected
	names []string
	// derived means that the first name was made from the source's, and not given by the caller.
	derived bool
	// variant is the twin's Options.Variant, as it appears in the derived name.
	variant string
	// isUpgrade means that the source is itself a twin, and that the new name was made by
	// replacing the rtk version in its tag.
	isUpgrade bool
}

// all returns the twins to make, each with all of its names.
func (n naming) all(ctx context.Context) ([]named, error) {
	twins, err := n.firstNames(ctx)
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

// firstNames gives each twin its first name. If the source holds both a base and an
// earlier twin of it, both would get the same name, and only the base is patched.
func (n naming) firstNames(ctx context.Context) ([]named, error) {
	var twins []named
	position := map[string]int{}
	byTag := n.dst.Name == "" && n.selectsByTag()
	for _, base := range n.src.Images {
		twin, err := n.nameTwin(ctx, base)
		if err != nil {
			return nil, err
		} else if byTag {
			_, twin.names[0] = oci.SplitName(twin.names[0])
		}
		name := twin.names[0]
		switch i, taken := position[name]; {
		case !taken || name == "":
			position[name] = len(twins)
			twins = append(twins, twin)
		case n.dst.Name != "":
			return nil, n.src.Ambiguous("DST names one image")
		case twin.isUpgrade && !twins[i].isUpgrade:
		case twins[i].isUpgrade && !twin.isUpgrade:
			twins[i] = twin
		default:
			return nil, n.src.Ambiguous(twins[i].base.Name + " and " + base.Name + " would both become " + name)
		}
	}
	return twins, nil
}

// selectsByTag reports whether the twins are named by a tag alone, without a
// repository. That is so in a registry. It is also so when a docker-archive is
// written to an OCI layout or archive, if the tags alone tell its images apart.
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

// nameTwin chooses a twin's main name. If the destination has no tag, the tag is
// derived from the source's by adding the variant and the rtk version.
func (n naming) nameTwin(ctx context.Context, source store.Selected) (named, error) {
	givenRepository, givenTag := oci.SplitName(n.dst.Name)
	if n.dst.Kind == store.DockerArchive && givenRepository == "" {
		givenRepository, givenTag = givenTag, "" // in a docker-archive, a name without a colon is a repository
	}
	if givenTag != "" || source.Name+n.dst.Name == "" {
		return named{base: source, names: []string{n.dst.Name}}, nil
	}

	twin, baseName := named{base: source, derived: true, variant: n.variant}, source.Name
	if strings.Contains(source.Name, twintag.Marker) {
		image, err := source.Resolve(ctx)
		if err != nil {
			return twin, err
		}
		twin.base.Resolve = func(context.Context) (store.Image, error) { return image, nil }
		described, _ := n.pool.Describe(ctx, image) // a failure is reported later, when the image is patched
		baseName = described.withoutSuffix(source.Name)
		if twin.isUpgrade = baseName != source.Name; twin.isUpgrade {
			twin.variant = cmp.Or(n.variant, described.Variant)
		}
	}
	repository, tag := oci.SplitName(baseName)
	tag = cmp.Or(tag, "latest")
	if err := twintag.CheckLength(tag, twin.variant, n.version); err != nil {
		return twin, invalidf("%w; name a DST with a shorter tag", err)
	}
	twin.names = []string{qualify(twintag.Join(tag, twin.variant, n.version), cmp.Or(givenRepository, repository))}
	return twin, nil
}

// withTags returns a twin's first name followed by the further tags, without duplicates.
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

// check refuses to overwrite the source's own name unless the caller gave it as
// the destination. It also refuses a twin without a name where it needs one.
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

// qualify turns a bare tag into REPOSITORY:TAG, unless the repository is empty.
func qualify(name, repository string) string {
	if own, _ := oci.SplitName(name); name != "" && own == "" && repository != "" {
		return repository + ":" + name
	}
	return name
}

// reference returns an image's full name, as a user would type it.
func reference(in store.Ref, name string) string {
	if in.Location == store.Stdio {
		return cmp.Or(name, store.Stdio)
	}
	in.Name = name
	return in.String()
}
