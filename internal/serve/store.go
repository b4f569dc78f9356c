package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/renameio/v2"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// storeFormat is the store's subfolder. An incompatible format would get another one.
const storeFormat = "v1"

// diskStore holds manifests and blobs by digest, and JSON records by repository and
// key. Content is served only under a repository that has a record for it.
//
// Every file is renamed into place, and content is written before the record that
// refers to it. Several processes can therefore share a store without locks.
type diskStore struct{ dir string }

// record is what the store knows about a tag, a twin, a manifest, a blob or the tag
// list of one repository.
type record struct {
	// Repository and Key identify the record. Its path is made of their hashes.
	Repository string `json:"repository"`
	Key        string `json:"key"`
	// Checked is when upstream was last asked. It is zero in a record by digest.
	Checked time.Time `json:"checked,omitzero"`

	// Content is a manifest or a blob.
	Content v1.Descriptor `json:"content,omitzero"`
	// The record of a twin has the digest of its base, the keys of the records of
	// its generated manifests and blobs, and the version of rtk-inject that built it.
	Base    v1.Hash  `json:"base,omitzero"`
	Parts   []string `json:"parts,omitempty"`
	Builder string   `json:"builder,omitempty"`
	// Unpatched is set if --same-tag serves the base without rtk, and gives the reason.
	Unpatched string `json:"unpatched,omitempty"`
	// Tags are upstream's, in the record of a tag list.
	Tags []string `json:"tags,omitempty"`

	manifest []byte // the bytes of Content, if that is a manifest
}

const tagListKey = "tags"

func manifestKey(digest v1.Hash) string { return "manifest " + digest.String() }
func blobKey(digest v1.Hash) string     { return "blob " + digest.String() }

func openStore(dir string) (*diskStore, error) {
	d := &diskStore{filepath.Join(dir, storeFormat)}
	if err := os.MkdirAll(d.tempDir(), 0o770); err != nil {
		return nil, err
	}
	probe, err := os.CreateTemp(d.tempDir(), "")
	if err != nil {
		return nil, err
	}
	d.removeLeftovers()
	for _, stamp := range []string{trackedStamp, sweptStamp} {
		_ = createNew(filepath.Join(d.dir, stamp)) // without them, nothing is swept
	}
	return d, errors.Join(probe.Close(), os.Remove(probe.Name()))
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

func (d *diskStore) write(path string, content io.Reader) error {
	for _, dir := range []string{d.tempDir(), filepath.Dir(path)} {
		if err := os.MkdirAll(dir, 0o770); err != nil {
			return err
		}
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(d.tempDir()), renameio.WithPermissions(0o660))
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // removeLeftovers deletes what remains
	if _, err := io.Copy(f, content); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

// putContent stores what r holds, which the caller has checked against desc,
// and then the record that gives repo its claim on it.
func (d *diskStore) putContent(repo *repository, key string, desc v1.Descriptor, r io.Reader) error {
	if !use(d.contentPath(desc.Digest)) || !d.has(desc) {
		if err := d.write(d.contentPath(desc.Digest), r); err != nil {
			return err
		}
	}
	return d.put(repo, key, record{Content: oci.Bare(desc)})
}

func (d *diskStore) putManifest(repo *repository, desc v1.Descriptor, raw []byte) error {
	return d.putContent(repo, manifestKey(desc.Digest), desc, bytes.NewReader(raw))
}

// discard removes damaged content. The records that refer to it are then ignored, so
// the next request for its tag builds it again.
func (d *diskStore) discard(digest v1.Hash) { _ = os.Remove(d.contentPath(digest)) }

func (d *diskStore) put(repo *repository, key string, r record) error {
	r.Repository, r.Key = repo.name, key
	return d.write(d.recordPath(repo, key), bytes.NewReader(rawjson.Encode(r)))
}

func (d *diskStore) remove(repo *repository, key string) { _ = os.Remove(d.recordPath(repo, key)) }

// get returns a record, or nil if it or anything that it refers to is missing. It
// marks the record as used, which keeps it from being swept.
func (d *diskStore) get(repo *repository, key string) *record {
	if !use(d.recordPath(repo, key)) {
		return nil
	}
	r := d.read(repo, key)
	if r == nil || slices.ContainsFunc(r.Parts, func(part string) bool { return d.read(repo, part) == nil }) {
		return nil
	}
	return r
}

func (d *diskStore) read(repo *repository, key string) *record {
	var r record
	data, err := os.ReadFile(d.recordPath(repo, key))
	if err != nil || json.Unmarshal(data, &r) != nil {
		return nil
	}
	isWhole := key == tagListKey || d.has(r.Content)
	if r.Repository != repo.name || r.Key != key || !isWhole {
		return nil
	}
	return &r
}

func (d *diskStore) has(desc v1.Descriptor) bool {
	info, err := os.Stat(d.contentPath(desc.Digest))
	return err == nil && info.Size() == desc.Size
}

// getManifest is like get, and also reads the record's manifest and verifies it.
func (d *diskStore) getManifest(repo *repository, key string) *record {
	r := d.get(repo, key)
	if r == nil {
		return nil
	}
	var err error
	if r.manifest, err = os.ReadFile(d.contentPath(r.Content.Digest)); err != nil {
		return nil
	}
	if oci.Check(r.Content, r.manifest) != nil {
		d.discard(r.Content.Digest)
		return nil
	}
	return r
}
