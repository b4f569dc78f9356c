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

// Shard is one part of the work, and a flag. The zero Shard is all of it.
type Shard struct{ index, count uint64 }

// Set reads I/N.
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

// Type names the flag's value.
func (*Shard) Type() string { return "shard" }

func (s Shard) String() string {
	if s.count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

// owns depends on the names alone, so shards agree even if their listings do
// not. Hosts and folders stay out of it, as each machine may spell them its way.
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
