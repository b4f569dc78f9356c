package mirror

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// Shard is the part of the work that --shard selects. The zero Shard is all of the work.
type Shard struct{ index, count uint64 }

// Set parses the value of --shard, which has the form I/N.
func (s *Shard) Set(value string) error {
	i, n, _ := strings.Cut(value, "/")
	index, errI := strconv.ParseUint(i, 10, 32)
	count, errN := strconv.ParseUint(n, 10, 32)
	if errI != nil || errN != nil || index >= count {
		return errors.New("want I/N with I from 0 to N-1, such as 0/4")
	}
	*s = Shard{index, count}
	return nil
}

// Type implements pflag.Value.
func (*Shard) Type() string { return "shard" }

func (s Shard) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

// owns reports whether a tag belongs to this shard. It hashes only the repository's
// path and the tag, so shards agree even if they spell a host or a folder differently.
func (s Shard) owns(source store.Ref, tag string) bool {
	if s.count == 0 {
		return true
	}
	var repository string
	if source.Kind == store.Registry {
		_, repository, _ = strings.Cut(source.Location, "/")
	}
	sum := sha256.Sum256([]byte(repository + ":" + tag))
	return binary.BigEndian.Uint64(sum[:])%s.count == s.index
}
