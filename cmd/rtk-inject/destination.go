package main

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// defaultDestination is SRC's own store or, for an archive, a file beside it.
func defaultDestination(src store.Ref, version string) (store.Ref, error) {
	if !src.Kind.IsArchive() || src.Location == store.Stdio {
		return src, nil
	}
	if strings.HasPrefix(src.Location, "/dev/") || strings.HasPrefix(src.Location, "/proc/") {
		return src, usagef("%s has no place beside it; name a DST", src.Location)
	}
	dir, file := filepath.Split(src.Location)
	ext := oci.ArchiveExtension(file)
	stem, _ := container.SplitTag(strings.TrimSuffix(strings.TrimSuffix(file, ext), "-rtk"+version))
	dst := store.Ref{Kind: src.Kind, Location: dir + stem + "-rtk" + version + ext}
	if dst.SameStore(src) {
		return dst, usagef("the default DST is %s itself; name it as DST to change it in place", src.Location)
	}
	return dst, nil
}

// assignment is an image of SRC, and its twin's names in DST.
type assignment struct {
	selected
	twins []string
}

// assignNames gives each image of src its names in dst. named is DST's own
// tag, if it has one, and explicit whether there was a DST at all.
func assignNames(src *source, dst store.Ref, named string, explicit bool, moreTags []string, version string) ([]assignment, error) {
	var all []assignment
	inPlace := dst.SameStore(src.Ref())
	// The OCI forms select by tag, unless that would not tell the images apart.
	byTag := dst.Kind == store.Registry || dst.Kind != store.DockerArchive && src.Ref().Kind == store.DockerArchive && distinctTags(src.images)
	for _, image := range src.images {
		twin, err := twinName(image.name, named, dst.Kind, version)
		if err != nil {
			return nil, err
		} else if byTag && named == "" {
			_, twin = oci.SplitName(twin)
		}
		switch i := slices.IndexFunc(all, func(a assignment) bool { return a.twins[0] == twin && twin != "" }); {
		case i < 0:
			all = append(all, assignment{image, []string{twin}})
		case named != "":
			return nil, usagef("DST names one image, and SRC has several; name one of: %s", src.choices())
		case stands(all[i].name, image.name): // an earlier twin lies beside its base
		case stands(image.name, all[i].name):
			all[i].selected = image
		default:
			return nil, usagef("%s and %s would both become %s; name one of: %s", all[i].name, image.name, twin, src.choices())
		}
	}
	if len(moreTags) > 0 && len(all) > 1 {
		return nil, usagef("--tag needs one image, and SRC has several; name one of: %s", src.choices())
	}

	for i, a := range all {
		repository, _ := oci.SplitName(a.twins[0])
		for _, tag := range moreTags {
			if repository != "" {
				tag = repository + ":" + tag
			}
			if !slices.Contains(all[i].twins, tag) {
				all[i].twins = append(all[i].twins, tag)
			}
		}
		if a.twins[0] == "" && len(moreTags) > 0 {
			all[i].twins = all[i].twins[1:]
		}
		if inPlace && a.name != "" && a.name != named && slices.Contains(all[i].twins, a.name) {
			return nil, usagef("that would change SRC itself; to do so, name %s as DST", store.Ref{Kind: dst.Kind, Location: dst.Location, Name: a.name})
		}
		// Only a file of its own can do without a name.
		if all[i].twins[0] == "" && (dst.Kind == store.Registry || inPlace && !explicit || dst.Kind.IsArchive() && src.Ref().Kind == store.Registry) {
			return nil, usagef("SRC has no tag to add -rtk%s to; name a DST with a tag", version)
		}
	}
	return all, nil
}

func distinctTags(images []selected) bool {
	tags := map[string]bool{}
	for _, image := range images {
		_, tag := oci.SplitName(image.name)
		tags[tag] = true
	}
	return len(tags) == len(images)
}

// stands reports whether twin is the name of a twin of base.
func stands(base, twin string) bool { return strings.HasPrefix(twin, base+"-rtk") }

// twinName completes what DST says of the name, which may be all or nothing.
func twinName(base, named string, kind store.Kind, version string) (string, error) {
	namedRepository, namedTag := oci.SplitName(named)
	if kind == store.DockerArchive && namedRepository == "" {
		namedRepository, namedTag = namedTag, "" // there a single word is a repository
	}
	repository, tag := oci.SplitName(base)
	if namedTag != "" || base == "" && named == "" {
		return named, nil
	}
	repository = cmp.Or(namedRepository, repository)
	tag, err := container.TwinTag(cmp.Or(tag, "latest"), version)
	if err != nil {
		return "", usagef("%w; name a DST with a shorter tag", err)
	}
	if repository == "" {
		return tag, nil
	}
	return repository + ":" + tag, nil
}

// qualify completes a name for a docker-archive, which knows only
// REPOSITORY:TAG. A bare tag gets the base's repository, if that is known.
func qualify(name, baseName string) string {
	own, _ := oci.SplitName(name)
	if repository, _ := oci.SplitName(baseName); name != "" && own == "" && repository != "" {
		return repository + ":" + name
	}
	return name
}

// reference is how a result is printed.
func reference(dst store.Ref, name string) string {
	if dst.Location == store.Stdio {
		return cmp.Or(name, store.Stdio)
	}
	dst.Name = name
	return dst.String()
}
