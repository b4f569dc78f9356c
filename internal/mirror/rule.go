package mirror

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// Rule describes one source, the destination of its twins, and the options for them.
type Rule struct {
	Source, Destination store.Ref
	// Images holds the tags that a list of images names, and is nil without a list.
	// Each maps to the digest that the list pins it to, or to the zero Hash.
	Images     map[string]v1.Hash
	Filter     Filter
	RTKVersion string
	RTKSHA256  []string // replaces that of Options.RTK, unless it is nil
	CacheRef   string   // the REPO[:TAG] of a shared scan cache, or empty
	Image      container.Options

	CopyBase       bool // also copy the untouched tag
	CopyTwins      bool // copy a twin that the source has, in place of making it
	CopySignatures bool // also copy the attachments of each image that is copied
	SameTag        bool // the twin takes the tag of its base
	NoClobber      bool
	Verify         bool // write a twin only if it passes Injector.Verify
	Check          bool // write nothing, read no layer, and tell which twins are out of date

	Prune           bool     // delete the recorded twins whose base tag is gone
	PruneUnrecorded bool     // with Prune, delete such twins even if the record lacks them
	Retire          []string // the versions of rtk whose twins are deleted once they have a successor
}

// CheckSource returns an error if a rule's source names a single image, and not a whole
// repository, layout or archive.
func CheckSource(ref store.Ref) error {
	if ref.Name != "" || ref.Digest != (v1.Hash{}) {
		return text.WithLines(fmt.Errorf("%s names one image; name the repository alone", ref), "select its tags with --include")
	}
	return nil
}

// CheckDestination returns an error if a rule's destination names a single image or an
// archive. It must be a repository or a layout.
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

// CheckRules returns the index of the first rule that is unsafe, and the reason. A rule
// is unsafe if its options conflict, if it could overwrite a source, or if it would
// delete twins without seeing everything that needs them.
func CheckRules(rules []Rule, shard Shard) (index int, err error) {
	type output struct {
		storeID
		variant string
	}
	writers := map[output]map[storeID]store.Ref{} // the sources of each variant in each destination
	listed := map[storeID]bool{}                  // the repositories in lists of images
	for _, rule := range rules {
		to := output{storeIDOf(rule.Destination), rule.Image.Variant}
		if writers[to] == nil {
			writers[to] = map[storeID]store.Ref{}
		}
		writers[to][storeIDOf(rule.Source)] = rule.Source
		if rule.Images != nil {
			listed[likelyStoreID(rule.Source)] = true
		}
	}
	for i, rule := range rules {
		to := likelyStoreID(rule.Destination)
		switch {
		case rule.SameTag && (to == likelyStoreID(rule.Source) || listed[to]):
			err = fmt.Errorf("under the same tags, the twins would replace their bases in %s; name another destination",
				rule.Destination)
		case rule.SameTag && rule.CopyBase:
			err = errors.New("a twin and the copy of its base cannot have the same tag; copy the bases to another repository")
		case rule.CopySignatures && rule.SameTag && !rule.CopyTwins:
			err = text.WithLines(errors.New("there are no signatures to copy, since no twin is copied and a new twin has none"),
				"pass --copy-twins, or leave out --copy-signatures")
		case rule.CopySignatures && !rule.CopyBase && !rule.CopyTwins:
			err = text.WithLines(errors.New("there are no signatures to copy, since no image is copied and a new twin has none"),
				"pass --copy-twins or --copy-base")
		case slices.Contains(rule.Retire, rule.RTKVersion):
			err = fmt.Errorf("cannot retire rtk %s, which is the version that this run adds; name its successor with --rtk-version", rule.RTKVersion)
		case len(rule.Retire) > 0 && shard != (Shard{}):
			err = errors.New("--retire cannot be combined with --shard, as each shard sees only a part of the twins; retire in a run of its own")
		case rule.Prune:
			err = rule.checkPrune(shard, writers[output{storeIDOf(rule.Destination), rule.Image.Variant}])
		}
		if err != nil {
			return i, err
		}
	}
	return 0, nil
}

func (r Rule) checkPrune(shard Shard, writers map[storeID]store.Ref) error {
	if shard != (Shard{}) {
		return text.WithLines(errors.New("a shard cannot prune, because another shard may be about to tag the same twin"),
			"--prune cannot be combined with --shard; prune in a run of its own")
	} else if r.Images != nil {
		return errors.New("cannot prune by a list of images, which does not show the tags that are gone; mirror the whole repository to prune it")
	}
	for from, other := range writers {
		if from != storeIDOf(r.Source) {
			return fmt.Errorf("cannot prune %s, which both %s and %s write to; give each source its own destination",
				r.Destination, r.Source, other)
		}
	}
	return nil
}

// storeID identifies a repository, folder or file, however its name is spelled.
type storeID string

func storeIDOf(ref store.Ref) storeID {
	if ref.Kind == store.Registry {
		return storeID(ref.Location)
	}
	return storeID(fileID(ref.Location))
}

var (
	defaultPort = regexp.MustCompile(`^([^/]*):(80|443)/`)
	loopback    = regexp.MustCompile(`^(127\.0\.0\.1|\[::1\]|0\.0\.0\.0)([:/])`)
)

// likelyStoreID is like storeIDOf, but also equates the spellings that nearly always mean
// the same host, such as localhost and 127.0.0.1.
func likelyStoreID(ref store.Ref) storeID {
	if ref.Kind == store.Registry {
		ref.Location = defaultPort.ReplaceAllString(strings.ToLower(ref.Location), "$1/")
		ref.Location = loopback.ReplaceAllString(ref.Location, "localhost$2")
	}
	return storeIDOf(ref)
}

// fileID returns the device and inode of a path. For a path that does not exist yet,
// it returns those of the nearest existing parent, followed by the rest of the path.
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
