package verify_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

func TestLinkageAgreesWithTheStandardLibrary(t *testing.T) {
	standIn := filepath.Join(t.TempDir(), "stand-in")
	data := kit.ELF{Needs: map[string][]string{"a.so": {"A_1", "A_2"}, "b.so": nil}, Provides: []string{"P_1", "P_2"}}.Bytes()
	if err := os.WriteFile(standIn, data, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, file := range append(kit.Must(filepath.Glob("/usr/lib*/*/lib[c-m]*.so.?")), standIn) {
		f, err := elf.Open(file)
		if err != nil {
			continue // a linker script
		}
		needs := map[string][]string{}
		for _, library := range kit.Must(f.ImportedLibraries()) {
			needs[library] = nil
		}
		needed, _ := f.DynamicVersionNeeds()
		for _, need := range needed {
			for _, v := range slices.DeleteFunc(need.Needs, func(v elf.DynamicVersionDep) bool { return v.Flags&elf.VER_FLG_WEAK != 0 }) {
				needs[need.Name] = append(needs[need.Name], v.Dep)
			}
		}
		var provides []string
		defined, _ := f.DynamicVersions()
		for _, v := range defined {
			provides = append(provides, v.Name)
		}
		f.Close()

		got, err := verify.ReadELF(kit.Must(os.ReadFile(file)))
		if diff := cmp.Diff(fmt.Sprint(needs, provides), fmt.Sprint(got.Needs, got.Provides)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", file, err, diff)
		}
	}
}

func TestLinkageIsBounded(t *testing.T) {
	if _, err := verify.ReadELF(kit.ELF{Provides: make([]string, 5000)}.Bytes()); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("5000 versions gave %v", err)
	}
	got, err := verify.ReadELF(kit.ELF{Provides: []string{strings.Repeat("V", 1<<20)}}.Bytes())
	if err != nil || len(got.Provides[0]) > 1024 {
		t.Errorf("a name of 1 MiB was kept whole (%v)", err)
	}
}
