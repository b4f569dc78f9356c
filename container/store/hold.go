package store

// These constants limit the temporary files that [Client.Hold] keeps, over all
// repositories together.
const (
	maxHeldFiles = 512
	maxHeldBytes = 8 << 30
)

// hold keeps the files of one repository's blobs after their readers have closed them.
type hold struct {
	callers int
	files   []*spoolFile
}

// Hold makes every [Spooled] save the blobs that it downloads from a repository, and
// keeps those files until release is called. Use it when several images or
// destinations will need the same layers, one after another. It keeps up to 8 GiB
// in TMPDIR, and gives way to any write that needs the room.
func (c *Client) Hold(repository Ref) (release func()) {
	shelf, location := &c.shared.spooled, repository.Location
	shelf.mu.Lock()
	defer shelf.mu.Unlock()
	if shelf.holds == nil {
		shelf.holds = map[string]*hold{}
	}
	if shelf.holds[location] == nil {
		shelf.holds[location] = &hold{}
	}
	h := shelf.holds[location]
	h.callers++
	return func() {
		shelf.mu.Lock()
		defer shelf.mu.Unlock()
		if h.callers--; h.callers > 0 {
			return
		}
		delete(shelf.holds, location)
		for _, file := range h.files {
			shelf.heldFiles, shelf.heldBytes = shelf.heldFiles-1, shelf.heldBytes-file.key.size
			file.releaseLocked()
		}
		h.files = nil
	}
}

// canHold reports whether [Client.Hold] is in effect for a blob's repository, and the
// limits leave room for the blob. The caller must have locked s.mu.
func (s *spoolShelf) canHold(key spoolKey) bool {
	return s.holds[key.repository] != nil && s.heldFiles < maxHeldFiles && key.size <= maxHeldBytes-s.heldBytes
}

// hold keeps a new temporary file open until the Hold on its repository is released,
// if canHold allows that. The caller must have locked s.mu.
func (s *spoolShelf) hold(file *spoolFile) {
	if !s.canHold(file.key) {
		return
	}
	h := s.holds[file.key.repository]
	h.files = append(h.files, file)
	file.users++
	s.heldFiles, s.heldBytes = s.heldFiles+1, s.heldBytes+file.key.size
}
