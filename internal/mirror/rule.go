package mirror

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

var (
	// ErrOneImage means that a source has a tag or a digest.
	ErrOneImage = errors.New("names one image; name the repository alone")
	// ErrPruneShard means that a shard was asked to prune.
	ErrPruneShard = errors.New("a shard cannot prune, as another may be about to tag what it deletes")
)

// Rule is one source, and where its twins go.
type Rule struct {
	Source, Destination store.Ref
	Filter              Filter
	Image               container.Options

	CopyBase  bool // also copy the untouched tag
	CopyTwins bool // copy a twin that the source has, in place of making it
	NoClobber bool
	Prune     bool
	Verify    bool // write a twin only if it passes Injector.Verify
}

// CheckSource refuses what cannot be the source of a rule.
func CheckSource(ref store.Ref) error {
	if ref.Name != "" || ref.Digest != (v1.Hash{}) {
		return fmt.Errorf("%s %w", ref, ErrOneImage)
	}
	return nil
}

// CheckDestination refuses what cannot be the destination of a rule.
func CheckDestination(ref store.Ref) error {
	looksLikeArchive := ref.Location == store.Stdio || oci.ArchiveExtension(ref.Location) != ""
	switch {
	case ref.Name != "" || ref.Digest != (v1.Hash{}):
		return fmt.Errorf("%s names one image; name the repository alone, as each twin gets the tag of its base", ref)
	case ref.Kind.IsArchive(), ref.Kind == store.Detect && looksLikeArchive:
		return fmt.Errorf("%s is an archive, which cannot be kept up to date; "+
			"write to a layout, oci:DIR, and pack that with tar", ref)
	}
	return nil
}

// CheckRules returns the first rule that is to prune where it could not see
// every reason for a twin to stay.
func CheckRules(rules []Rule, shard Shard) (index int, err error) {
	writers := map[place]map[place]store.Ref{} // the sources of each destination
	for _, rule := range rules {
		to := placeOf(rule.Destination)
		if writers[to] == nil {
			writers[to] = map[place]store.Ref{}
		}
		writers[to][placeOf(rule.Source)] = rule.Source
	}
	for i, rule := range rules {
		if !rule.Prune {
			continue
		} else if shard != (Shard{}) {
			return i, ErrPruneShard
		}
		for from, other := range writers[placeOf(rule.Destination)] {
			if from != placeOf(rule.Source) {
				return i, fmt.Errorf("cannot prune %s, which both %s and %s write to; give each source its own destination",
					rule.Destination, rule.Source, other)
			}
		}
	}
	return 0, nil
}

// place is equal for all the spellings of one repository, folder or file.
type place string

func placeOf(ref store.Ref) place {
	if ref.Kind == store.Registry {
		return place(ref.Location)
	}
	return place(fileID(ref.Location))
}

// fileID is the device and inode of path or, while that does not exist, of its
// nearest parent with the rest of the path.
func fileID(path string) string {
	path, _ = filepath.Abs(path)
	if info, err := os.Stat(path); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		return fmt.Sprint("/", stat.Dev, ":", stat.Ino)
	} else if parent := filepath.Dir(path); parent != path {
		return fileID(parent) + "/" + filepath.Base(path)
	}
	return path
}
