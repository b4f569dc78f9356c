package verify_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

func write(t testing.TB, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// open vouches for the files as they are.
func open(t testing.TB, files ...[]byte) (*verify.Release, error) {
	opts := verify.Options{Version: kit.StandInVersion}
	for _, data := range files {
		opts.Files, opts.SHA256 = append(opts.Files, write(t, "rtk", data)), append(opts.SHA256, kit.Digest(data).Hex)
	}
	return verify.Open(opts)
}

func TestPins(t *testing.T) {
	seen := map[string]bool{}
	for _, pin := range verify.Pins() {
		switch key := pin.Version + " " + pin.Arch; {
		case pin.Arch == "" || pin.Archive.Validate() != nil || pin.Binary != "" && pin.Binary.Validate() != nil:
			t.Errorf("malformed: %+v", pin)
		case !strings.HasPrefix(pin.Version, "0.") && !strings.HasPrefix(pin.Asset, "rtk-oss-"):
			t.Errorf("not the Apache-licensed edition: %+v", pin)
		case seen[key]:
			t.Errorf("a second build: %+v", pin)
		default:
			seen[key] = true
		}
	}
	if !seen[verify.DefaultVersion+" amd64"] {
		t.Error("the default version has no pin")
	}
}

func TestFiles(t *testing.T) {
	static, dynamic := kit.ELF{}.Bytes(), kit.ELF{Loader: "/lib/ld.so"}.Bytes()
	freeBSD := kit.ELF{}.Bytes()
	freeBSD[7] = 9
	for want, files := range map[string][][]byte{
		"not a Linux ELF":    {[]byte("\xcf\xfa\xed\xfe Mach-O")},
		"it is for FREEBSD":  {freeBSD},
		"damaged ELF":        {static[:100]},
		"no file named rtk":  {kit.Gzip(kit.Tar(kit.Symlink("rtk", "/bin/sh")))},
		"two files named":    {kit.Gzip(kit.Tar(kit.Program("rtk", static), kit.Program("a/rtk", dynamic)))},
		"different builds":   {static, kit.ELF{Padding: 1}.Bytes()},
		"not an rtk release": {kit.Gzip(static)},
	} {
		release, err := open(t, files...)
		if err == nil { // an archive is unpacked when its executable is needed
			_, err = release.Binary(t.Context(), "amd64")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	release := kit.Must(open(t, dynamic, static, dynamic))
	if !kit.Must(release.Binary(t.Context(), "amd64")).ELF().Static() {
		t.Error("the static build was not preferred")
	}
	for arch, published := range map[string]bool{"arm64": true, "arm": false, "s390x": false} {
		_, err := release.Binary(t.Context(), arch)
		if !errors.Is(err, verify.ErrNoBuild) || errors.Is(err, verify.ErrNoFile) != published {
			t.Errorf("%s without a file: %v", arch, err)
		}
	}
}

func TestChecksumFiles(t *testing.T) {
	data := kit.ELF{}.Bytes()
	sum, other := kit.Digest(data).Hex, kit.Digest(nil).Hex
	var powerShell []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + sum + "  rtk\r\n")) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for content, want := range map[string]string{
		other + "  other\n" + sum + "  rtk\n":           "<nil>",
		"\ufeff# ours\r\n\r\n" + sum + " *dist/rtk\r\n": "<nil>",
		"SHA256 (rtk) = " + strings.ToUpper(sum):        "<nil>",
		string(powerShell):                              "<nil>",
		sum:                                             "<nil>",
		other + "  rtk\n" + sum + "  rtk-proxy\n":       "checksum mismatch",
		sum + "  rtk\n" + other + "  rtk\n":             "line 2: rtk is listed twice",
		"\n" + sum[1:] + "  rtk\n":                      "line 2: want 64 hex digits",
		"":                                              "no digest",
	} {
		_, err := verify.Open(verify.Options{Version: "9.9.9", Files: []string{write(t, "rtk", data)}, ChecksumFiles: []string{write(t, "sums", []byte(content))}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestDownloads(t *testing.T) {
	gnu := kit.Gzip(kit.Tar(kit.Program("rtk", kit.ELF{Arch: "arm64", Loader: "/lib/ld.so"}.Bytes())))
	server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/v9.0.0/rtk-oss-aarch64-unknown-linux-gnu.tar.gz", "/v9.0.0/rtk-oss-x86_64-unknown-linux-musl.tar.gz", "/v0.50.0/rtk-x86_64-unknown-linux-musl.tar.gz":
			_, _ = w.Write(gnu)
		case "/v9.0.1/rtk-oss-x86_64-unknown-linux-musl.tar.gz":
			w.Header().Set("Content-Length", "9999999999")
		default:
			http.NotFound(w, req)
		}
	}))
	server.Start()
	for _, tc := range []struct{ version, arch, want string }{
		{"9.0.0", "arm64", "<nil>"}, // gnu, as there is no musl
		{"9.0.0", "amd64", "holds a build for arm64"},
		{"9.0.1", "amd64", "over the limit"},
		{"9.0.2", "amd64", "no build"},
		{"0.50.0", "amd64", "want sha256:bc2b8902"},
		{"0.50.0", "arm64", "404"},
	} {
		opts := verify.Options{Version: tc.version, BaseURL: strings.Replace(server.URL, "//", "//user:password@", 1), CacheDir: t.TempDir()}
		if tc.version != "0.50.0" {
			opts.SHA256 = []string{kit.Digest(gnu).String()}
		}
		_, err := kit.Must(verify.Open(opts)).Binary(t.Context(), tc.arch)
		if got := fmt.Sprint(err); !strings.Contains(got, tc.want) || strings.Contains(got, "password") {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	dynamic := kit.ELF{Loader: "/lib/ld.so", Needs: map[string][]string{"libc.so.6": {"A"}}, Provides: []string{"B"}}.Bytes()
	f.Add(dynamic)
	f.Add(kit.Gzip(kit.Tar(kit.Program("rtk", dynamic))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if release, err := open(t, data); err == nil && len(release.Digests("")) != 1 {
			t.Errorf("one file has the digests %v", release.Digests(""))
		}
	})
}

func FuzzChecksums(f *testing.F) {
	data := kit.ELF{}.Bytes()
	file, sum := write(f, "rtk", data), kit.Digest(data).Hex
	f.Add(sum + " *rtk\r\nSHA256 (a b) = " + sum)
	f.Fuzz(func(t *testing.T, content string) {
		_, err := verify.Open(verify.Options{Version: "9.9.9", Files: []string{file}, ChecksumFiles: []string{write(t, "sums", []byte(content))}})
		if err == nil && !strings.Contains(strings.ToLower(strings.ReplaceAll(content, "\x00", "")), sum) {
			t.Error("a file that is not listed was accepted")
		}
	})
}
