package verify

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// ELF describes a Linux program or shared library: its architecture, the loader and
// libraries that it needs, and the symbol versions that it defines.
type ELF struct {
	// Arch is the architecture, as in an OCI platform.
	Arch string `json:"arch"`
	// Loader is the path of the dynamic loader. A static program has none.
	Loader string `json:"loader,omitempty"`
	// Needs maps each library that is needed to the symbol versions used of it.
	Needs map[string][]string `json:"needs,omitempty"`
	// RunPath is its DT_RUNPATH or DT_RPATH: further folders of libraries, separated by colons.
	RunPath string `json:"runPath,omitempty"`
	// Provides lists the symbol versions that a library defines.
	Provides []string `json:"provides,omitempty"`
}

// Static reports whether the program needs no dynamic loader. The ELF file type cannot
// show that, because rtk's static builds are position-independent, and so have the
// same type as dynamic ones.
func (e ELF) Static() bool { return e.Loader == "" }

// ReadELF reads a Linux program or shared library.
func ReadELF(data []byte) (facts ELF, err error) {
	defer func() {
		// debug/elf may panic on a malformed file, and the file may come from an untrusted image.
		if r := recover(); r != nil {
			facts, err = ELF{}, fmt.Errorf("damaged ELF file: %v", r)
		}
	}()
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return ELF{}, errors.New("not a Linux ELF executable")
	}
	f, err := openELF(data)
	if err != nil {
		return ELF{}, fmt.Errorf("damaged ELF file: %w", err)
	}
	if f.OSABI != elf.ELFOSABI_NONE && f.OSABI != elf.ELFOSABI_LINUX {
		return ELF{}, fmt.Errorf("not a Linux ELF executable: it is for %s", strings.TrimPrefix(f.OSABI.String(), "ELFOSABI_"))
	}
	if f.Type != elf.ET_EXEC && f.Type != elf.ET_DYN {
		return ELF{}, fmt.Errorf("not a Linux ELF executable: its type is %s", f.Type)
	}
	facts.Arch = architecture(f.FileHeader)
	for _, p := range f.Progs {
		if p.Off+p.Filesz > uint64(len(data)) {
			return ELF{}, errors.New("damaged ELF file: it is cut short")
		}
		if p.Type == elf.PT_INTERP {
			path, _ := io.ReadAll(io.LimitReader(p.Open(), 4096)) // in bounds, as checked above
			facts.Loader = string(bytes.TrimRight(path, "\x00"))
		}
	}
	facts.readLinkage(f, data)
	return facts, nil
}

// headerArch returns the architecture that an ELF file's first bytes name, or
// nothing if they are not those of a little-endian 64-bit file, as rtk's are.
func headerArch(r io.Reader) string {
	var h elf.Header64
	if binary.Read(r, binary.LittleEndian, &h) != nil || !bytes.HasPrefix(h.Ident[:], []byte(elf.ELFMAG+"\x02\x01")) {
		return ""
	}
	return architecture(elf.FileHeader{Class: elf.ELFCLASS64, ByteOrder: binary.LittleEndian, Machine: elf.Machine(h.Machine)})
}

func architecture(f elf.FileHeader) string {
	wide, little := f.Class == elf.ELFCLASS64, f.ByteOrder == binary.LittleEndian
	switch m := f.Machine; {
	case m == elf.EM_X86_64 && wide:
		return "amd64"
	case m == elf.EM_AARCH64 && little:
		return "arm64"
	case m == elf.EM_PPC64 && little:
		return "ppc64le"
	case m == elf.EM_RISCV && wide:
		return "riscv64"
	case m == elf.EM_S390 && wide:
		return "s390x"
	case m == elf.EM_LOONGARCH && wide:
		return "loong64"
	default: // the ELF name equals the OCI name for 386, arm and ppc64
		return strings.ToLower(strings.TrimPrefix(m.String(), "EM_"))
	}
}

// debug/elf copies a name for each reference to it, and inflates sections, so a
// small file can make it allocate any amount of memory. The reader below stays
// within these limits.
const (
	maxSections = 4096
	maxNames    = 4096 // of libraries and symbol versions
	maxNameSize = 1024
)

// openELF parses a file's headers, without the names of its sections.
func openELF(data []byte) (*elf.File, error) {
	header := slices.Clone(data[:min(len(data), 64)])
	end := 64 // the header ends with the count of sections, and the index of their names
	if header[elf.EI_CLASS] == byte(elf.ELFCLASS32) {
		end = 52
	}
	if len(header) < end {
		return nil, errors.New("it is cut short")
	}
	high := header[end-3]
	if header[elf.EI_DATA] == byte(elf.ELFDATA2MSB) {
		high = header[end-4]
	}
	if int(high)<<8 >= maxSections {
		return nil, fmt.Errorf("it has over %d sections, which is the limit", maxSections-1)
	}
	clear(header[end-2 : end])
	if header[end-3]|header[end-4] == 0 {
		// A section count of zero means either no sections, or a very large count that is
		// stored elsewhere. Clear the offset of the section table, so that debug/elf reads no
		// sections in either case.
		word := (end - 40) / 3
		clear(header[24+2*word : 24+3*word])
	}
	return elf.NewFile(patchedReader{data, header})
}

// patchedReader reads a file's bytes as if its header had been replaced by an edited copy.
type patchedReader struct{ data, head []byte }

func (r patchedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := bytes.NewReader(r.data).ReadAt(p, offset)
	if n > 0 && offset < int64(len(r.head)) {
		copy(p[:n], r.head[offset:])
	}
	return n, err
}

// table is an ELF section of records, together with the string table that they refer
// to. Reading out of its bounds panics, which ReadELF reports as a damaged file.
type table struct {
	file          *elf.File
	records, text []byte
	names         int
}

func openTable(f *elf.File, data []byte, kind elf.SectionType) *table {
	content := func(s *elf.Section) []byte { return slices.Clip(data)[s.Offset:][:s.FileSize:s.FileSize] }
	if s := f.SectionByType(kind); s != nil {
		return &table{file: f, records: content(s), text: content(f.Sections[s.Link])}
	}
	return &table{file: f}
}

func (t *table) half(at int) uint16 { return t.file.ByteOrder.Uint16(t.records[at:]) }
func (t *table) word(at int) int    { return int(t.file.ByteOrder.Uint32(t.records[at:])) }

func (t *table) name(offset int) string {
	name, _, _ := bytes.Cut(t.text[offset:min(len(t.text), offset+maxNameSize)], []byte{0})
	if t.names++; t.names > maxNames {
		panic(fmt.Sprintf("it names over %d libraries or versions, which is the limit", maxNames))
	}
	return string(name)
}

// chain follows a linked list of records from the offset first, and returns the offset
// of each. The link argument is the position, within a record, of the field that holds
// the distance to the next one.
func (t *table) chain(first, link int) (offsets []int) {
	for at := first; at < len(t.records) && len(offsets) <= maxNames; at += t.word(at + link) {
		if offsets = append(offsets, at); t.word(at+link) == 0 {
			break
		}
	}
	return offsets
}

func (e *ELF) readLinkage(f *elf.File, data []byte) {
	dynamic := openTable(f, data, elf.SHT_DYNAMIC)
	size, field := 8, dynamic.word
	if f.Class == elf.ELFCLASS64 {
		size, field = 16, func(at int) int { return int(f.ByteOrder.Uint64(dynamic.records[at:])) }
	}
	for at := 0; at+size <= len(dynamic.records); at += size {
		switch tag := elf.DynTag(field(at)); {
		case tag == elf.DT_RUNPATH, tag == elf.DT_RPATH && e.RunPath == "":
			e.RunPath = dynamic.name(field(at + size/2))
		case tag == elf.DT_NEEDED:
			if e.Needs == nil {
				e.Needs = map[string][]string{}
			}
			e.Needs[dynamic.name(field(at+size/2))] = nil
		}
	}

	// The offsets are those of Elf_Verneed and Elf_Vernaux, then Elf_Verdef and Elf_Verdaux.
	needed := openTable(f, data, elf.SHT_GNU_VERNEED)
	for _, need := range needed.chain(0, 12) {
		library := needed.name(needed.word(need + 4))
		if needed.half(need+2) == 0 || e.Needs == nil {
			continue
		}
		for _, aux := range needed.chain(need+needed.word(need+8), 12) {
			version := needed.name(needed.word(aux + 8))
			if elf.DynamicVersionFlag(needed.half(aux+4))&elf.VER_FLG_WEAK == 0 {
				e.Needs[library] = append(e.Needs[library], version)
			}
		}
	}
	defined := openTable(f, data, elf.SHT_GNU_VERDEF)
	for _, def := range defined.chain(0, 16) {
		e.Provides = append(e.Provides, defined.name(defined.word(def+defined.word(def+12))))
	}
}
