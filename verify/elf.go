package verify

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ELF is what a Linux program or shared library asks of a system, and offers.
type ELF struct {
	// Arch is the architecture, as in an OCI platform.
	Arch string `json:"arch"`
	// Loader is the path of the dynamic loader. A static program has none.
	Loader string `json:"loader,omitempty"`
	// Needs maps each library that is needed to the symbol versions used of it.
	Needs map[string][]string `json:"needs,omitempty"`
	// Provides lists the symbol versions that a library defines.
	Provides []string `json:"provides,omitempty"`
}

// Static reports whether the program runs with no other file. The ELF type
// does not tell: rtk's static builds are position-independent.
func (e ELF) Static() bool { return e.Loader == "" }

// ReadELF reads a Linux program or shared library.
func ReadELF(data []byte) (facts ELF, err error) {
	defer func() {
		// debug/elf is not hardened, and layers come from anywhere.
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
	facts.Arch = architecture(f)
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

func architecture(f *elf.File) string {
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
	default: // right for 386, arm and ppc64
		return strings.ToLower(strings.TrimPrefix(m.String(), "EM_"))
	}
}
