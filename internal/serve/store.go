package serve

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// storeFolder is the subfolder that holds the store. Its name changes only if a new format
// cannot share the folder with earlier releases.
const storeFolder = "v1"

// recordVersion is the newest format of a record. Version 2 added Split. A record
// without Split is still written as version 1, which has no member for its version.
const recordVersion = 2

// maxRecordMiB leaves room for the longest tag list that we accept from upstream.
const maxRecordMiB = 256

// diskStore holds manifests and blobs by digest, and JSON records by repository and
// key. Content is served only under a repository that has a record for it.
//
// Every file is renamed into place, and content is written before the record that
// refers to it. Several processes can therefore share a store without locks.
type diskStore struct {
	dir   string
	files *files
}

// record is what the store knows about a tag, a twin, a manifest, a blob or the tag
// list of one repository.
type record struct {
	Version int `json:"version,omitempty"`
	// Repository and Key identify the record. Its path is made of their hashes.
	Repository string `json:"repository"`
	Key        string `json:"key"`
	// Checked is when upstream was last asked about this key. It is zero if the key is a
	// digest, whose content never changes.
	Checked time.Time `json:"checked,omitzero"`

	// Content describes the manifest or blob that the key refers to.
	Content v1.Descriptor `json:"content,omitzero"`
	// Split is set if Content is a layer that is stored in pieces.
	Split *splitLayer `json:"split,omitempty"`
	// The record of a twin has the digest of its base, the keys of the records of
	// its generated manifests and blobs, and the version of rtk-inject that built it.
	Base    v1.Hash  `json:"base,omitzero"`
	Parts   []string `json:"parts,omitempty"`
	Builder string   `json:"builder,omitempty"`
	// Vetted means that the twin was checked when it was built. It is false for the twins of
	// earlier releases, which stored even a faulty one.
	Vetted bool `json:"vetted,omitempty"`
	// Unpatched is set if --same-tag serves the base without rtk, and gives the reason.
	Unpatched string `json:"unpatched,omitempty"`
	// Tags lists upstream's tags. It is set only in the record of a tag list.
	Tags []string `json:"tags,omitempty"`

	manifest []byte // the bytes of Content, if that is a manifest
}

const tagListKey = "tags"

func manifestKey(digest v1.Hash) string { return "manifest " + digest.String() }
func blobKey(digest v1.Hash) string     { return "blob " + digest.String() }

// file returns the descriptor of the file in the store that the record refers to.
func (r *record) file() v1.Descriptor {
	if r.Split != nil {
		return r.Split.Body
	}
	return r.Content
}

// openStore creates the store if need be. It fails if the folder cannot be written,
// except when its disk is full: that may pass, and what is there can still be served.
func openStore(dir string, log *slog.Logger) (*diskStore, error) {
	d := &diskStore{dir: filepath.Join(dir, storeFolder)}
	d.files = newFiles(d.tempDir(), log)
	d.removeLeftovers()
	err := d.probe()
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		log.Warn("the store's disk is full; new twins are kept in memory", "error", err)
	} else if err != nil {
		return nil, err
	}
	for _, stamp := range []string{trackedStamp, sweptStamp} {
		_ = createNew(filepath.Join(d.dir, stamp)) // if this fails, the only effect is that old files are never removed
	}
	return d, nil
}

// probe checks that a file can be created in the store.
func (d *diskStore) probe() error {
	if err := os.MkdirAll(d.tempDir(), 0o770); err != nil {
		return err
	}
	file, err := os.CreateTemp(d.tempDir(), "")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func (d *diskStore) tempDir() string { return filepath.Join(d.dir, "tmp") }

// contentPath returns the path of a manifest or blob. It cannot leave the store,
// because a v1.Hash is validated when it is parsed.
func (d *diskStore) contentPath(digest v1.Hash) string {
	return filepath.Join(d.dir, "blobs", digest.Algorithm, digest.Hex)
}

// recordPath returns the path of a record. The names are hashed, so that a request
// cannot choose a path, and so that tags which differ in case never collide.
func (d *diskStore) recordPath(repo *repository, key string) string {
	folder, name := digest.FromString(repo.name), digest.FromString(key)
	return filepath.Join(d.dir, "repositories", folder.Encoded(), name.Encoded()+".json")
}

// putBlob stores a generated config or layer, and the record that lets the
// repository serve it. It fails only if the content cannot be read.
func (d *diskStore) putBlob(repo *repository, desc v1.Descriptor, c content) (err error) {
	r := record{Content: oci.Bare(desc)}
	if !d.has(desc) { // an earlier release may have stored it whole
		if r.Split, c, err = split(c); err != nil {
			return err
		} else if r.Split != nil {
			r.Version = recordVersion
		}
	}
	d.putContent(repo, blobKey(desc.Digest), r, c)
	return nil
}

// putManifest stores a manifest that the caller has verified, and its record.
func (d *diskStore) putManifest(repo *repository, desc v1.Descriptor, raw []byte) {
	d.putContent(repo, manifestKey(desc.Digest), record{Content: oci.Bare(desc)}, bytesContent(raw))
}

func (d *diskStore) putContent(repo *repository, key string, r record, c content) {
	if path := d.contentPath(r.file().Digest); !d.files.use(path) || !d.has(r.file()) {
		d.files.write(path, c)
	}
	d.put(repo, key, r)
}

func (d *diskStore) put(repo *repository, key string, r record) {
	r.Repository, r.Key = repo.name, key
	d.files.write(d.recordPath(repo, key), bytesContent(rawjson.Encode(r)))
}

func (d *diskStore) remove(repo *repository, key string) { d.files.remove(d.recordPath(repo, key)) }

// discard removes the damaged content of a record. Every record that refers to that
// content is then ignored, so the next request for its tag builds it again.
func (d *diskStore) discard(r *record) { d.files.remove(d.contentPath(r.file().Digest)) }

// get returns a record, or nil if it or anything that it refers to is missing. It
// marks the record as used, which keeps it from being swept.
func (d *diskStore) get(repo *repository, key string) *record {
	if !d.files.use(d.recordPath(repo, key)) {
		return nil
	}
	r := d.read(repo, key)
	if r == nil || slices.ContainsFunc(r.Parts, func(part string) bool { return d.read(repo, part) == nil }) {
		return nil
	}
	return r
}

// read returns a record, or nil if it is missing, damaged or from a newer release,
// or if its content is missing.
func (d *diskStore) read(repo *repository, key string) *record {
	file, err := d.files.open(d.recordPath(repo, key))
	if err != nil {
		return nil
	}
	defer file.Close()
	var r record
	if json.NewDecoder(io.LimitReader(file, maxRecordMiB<<20)).Decode(&r) != nil {
		return nil
	}
	if r.Version > recordVersion || r.Repository != repo.name || r.Key != key || key != tagListKey && !d.has(r.file()) {
		return nil
	}
	return &r
}

func (d *diskStore) has(desc v1.Descriptor) bool {
	return d.files.hasSize(d.contentPath(desc.Digest), desc.Size)
}

// open returns the content of a record. The caller verifies it.
func (d *diskStore) open(r *record) (io.ReadCloser, error) {
	file, err := d.files.open(d.contentPath(r.file().Digest))
	if err == nil && r.Split != nil {
		return r.Split.join(file), nil
	}
	return file, err
}

// getManifest is like get, and also reads the record's manifest and verifies it.
func (d *diskStore) getManifest(repo *repository, key string) *record {
	r := d.get(repo, key)
	if r == nil {
		return nil
	}
	file, err := d.open(r)
	if err != nil {
		return nil
	}
	defer file.Close()
	if r.manifest, err = io.ReadAll(io.LimitReader(file, oci.MaxManifestSize)); err != nil {
		return nil
	}
	if oci.Check(r.Content, r.manifest) != nil {
		d.discard(r)
		return nil
	}
	return r
}
