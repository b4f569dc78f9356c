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

// storeFormat versions the layout. Another format takes another folder.
const storeFormat = "v1"

// diskStore holds content by digest, and records that give a repository its
// claim on it. Files are renamed into place, content before the records that
// name it, so processes share a store without locks.
type diskStore struct{ dir string }

// record is what a key means in one repository.
type record struct {
	// Repository and Key are for people: the file's name is a hash of them.
	Repository string `json:"repository"`
	Key        string `json:"key"`
	// Checked is when upstream was asked. It is zero for what cannot change.
	Checked time.Time `json:"checked,omitzero"`

	// Content is a manifest or a blob.
	Content v1.Descriptor `json:"content,omitzero"`
	// A twin has its base's digest, the keys of all that was generated for it,
	// and the version of rtk-inject that did so.
	Base    v1.Hash  `json:"base,omitzero"`
	Parts   []string `json:"parts,omitempty"`
	Builder string   `json:"builder,omitempty"`
	// Unpatched is why Content is the base itself, under a tag that asks for a twin.
	Unpatched string `json:"unpatched,omitempty"`
	// Tags are upstream's, in the record of a tag list.
	Tags []string `json:"tags,omitempty"`

	manifest []byte // Content's bytes, if it is one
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

// contentPath is safe because a v1.Hash is checked when it is parsed.
func (d *diskStore) contentPath(digest v1.Hash) string {
	return filepath.Join(d.dir, "blobs", digest.Algorithm, digest.Hex)
}

// recordPath hashes the names, so that no request chooses a path, and tags
// that differ in case stay apart on any filesystem.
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
	defer f.Cleanup() //nolint:errcheck // the next start sweeps up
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

// discard removes damaged content. The records that name it then count for
// nothing, so the next request for a tag makes it anew.
func (d *diskStore) discard(digest v1.Hash) { _ = os.Remove(d.contentPath(digest)) }

func (d *diskStore) put(repo *repository, key string, r record) error {
	r.Repository, r.Key = repo.name, key
	return d.write(d.recordPath(repo, key), bytes.NewReader(rawjson.Encode(r)))
}

func (d *diskStore) remove(repo *repository, key string) { _ = os.Remove(d.recordPath(repo, key)) }

// get returns nil unless the record, and all that it names, is there. It counts as a use.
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

// getManifest is get for a record of a manifest, which it reads and checks.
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
