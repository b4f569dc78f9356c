package testkit

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
)

// StandInVersion is the only version that a stand-in for rtk goes under.
const StandInVersion = "0.0.0-standin"

// ELF describes a stand-in program or library: headers that parse, and no code.
type ELF struct {
	Arch     string              // amd64, the default, or arm64
	Loader   string              // makes it dynamic
	Needs    map[string][]string // libraries, and their symbol versions
	RunPath  string              // further folders of libraries
	Provides []string            // symbol versions
	Padding  int                 // bytes that do not compress; also tells builds apart
}

// Bytes returns the file.
func (e ELF) Bytes() []byte {
	const headerSize, progSize, sectionSize, dynstr = 64, 56, 64, 2
	names := []byte{0}
	name := func(s string) uint32 {
		names = append(append(names, s...), 0)
		return uint32(len(names) - len(s) - 1)
	}
	var dynamic, needed, defined []byte
	for i, library := range slices.Sorted(maps.Keys(e.Needs)) {
		versions := e.Needs[library]
		dynamic = pack(dynamic, uint64(elf.DT_NEEDED), uint64(name(library)))
		needed = pack(needed, uint16(1), uint16(len(versions)), name(library), uint32(16), next(i, len(e.Needs), 16+16*len(versions)))
		for j, v := range versions {
			needed = pack(needed, uint32(0), uint16(0), uint16(2+j), name(v), next(j, len(versions), 16))
		}
	}
	if e.RunPath != "" {
		dynamic = pack(dynamic, uint64(elf.DT_RUNPATH), uint64(name(e.RunPath)))
	}
	for i, v := range e.Provides {
		defined = pack(defined, uint16(1), uint16(0), uint16(2+i), uint16(1), uint32(0), uint32(20), next(i, len(e.Provides), 28), name(v), uint32(0))
	}
	padding := make([]byte, e.Padding)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding)

	body := append([]byte(e.Loader), 0)
	var sections []byte
	for _, s := range []struct {
		kind elf.SectionType
		data []byte
	}{
		{elf.SHT_NULL, nil}, {elf.SHT_DYNSYM, make([]byte, 48)}, {elf.SHT_STRTAB, names}, {elf.SHT_DYNAMIC, pack(dynamic, [2]uint64{})},
		{elf.SHT_GNU_VERSYM, make([]byte, 4)}, {elf.SHT_GNU_VERNEED, needed}, {elf.SHT_GNU_VERDEF, defined}, {elf.SHT_PROGBITS, padding},
	} {
		sections = pack(sections, elf.Section64{Type: uint32(s.kind), Off: uint64(headerSize + progSize + len(body)), Size: uint64(len(s.data)), Link: dynstr})
		body = append(body, s.data...)
	}

	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: headerSize,
		Phoff: headerSize, Phentsize: progSize, Phnum: 1,
		Shoff: uint64(headerSize + progSize + len(body)), Shentsize: sectionSize, Shnum: uint16(len(sections) / sectionSize), Shstrndx: dynstr,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	if e.Arch == "arm64" {
		header.Machine = uint16(elf.EM_AARCH64)
	}
	prog := elf.Prog64{Type: uint32(elf.PT_NOTE), Off: headerSize + progSize, Filesz: uint64(len(e.Loader) + 1)}
	if e.Loader != "" {
		prog.Type = uint32(elf.PT_INTERP)
	}
	return bytes.Join([][]byte{pack(nil, header, prog), body, sections}, nil)
}

func pack(to []byte, values ...any) []byte {
	for _, v := range values {
		to = Must(binary.Append(to, binary.LittleEndian, v))
	}
	return to
}

// next is the offset that links entry i of n to the following one.
func next(i, n, size int) uint32 {
	if i == n-1 {
		return 0
	}
	return uint32(size)
}
